// What the reader has chosen. All of it is in the address, so reloading and going back keep it.

export const choices = () => new URLSearchParams(location.hash.slice(1));
export const choice = (name) => choices().get(name);

/** The address with these changes. Null drops a choice, and a list repeats its name. */
export function link(changes) {
  const all = choices();
  for (const [name, value] of Object.entries(changes)) {
    all.delete(name);
    for (const each of [value ?? []].flat()) all.append(name, each);
  }
  return `#${all}`;
}

export function choose(changes) {
  history.pushState(null, "", link(changes));
  dispatchEvent(new Event("hashchange"));
}

/** The question of a panel that has a period of its own. */
export const undated = ({ since, until, days, ...rest }) => rest;
