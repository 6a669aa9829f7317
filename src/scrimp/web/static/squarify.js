// Lays values out as rectangles that are as near to square as rows allow (Bruls and others, 2000).

/** `values` are positive, largest first. Each box is in percent of a frame of this `aspect`. */
export function squarify(values, aspect) {
  const scale = aspect / values.reduce((a, b) => a + b, 0);
  const areas = values.map((value) => value * scale);
  const free = { x: 0, y: 0, width: aspect, height: 1 };
  const boxes = [];
  while (areas.length) {
    const side = Math.min(free.width, free.height);
    const row = [areas.shift()];
    while (areas.length && worst([...row, areas[0]], side) <= worst(row, side)) row.push(areas.shift());
    const depth = row.reduce((a, b) => a + b) / side;
    const upright = free.width >= free.height;
    let along = upright ? free.y : free.x;
    for (const area of row) {
      const length = area / depth;
      boxes.push(upright ? [free.x, along, depth, length] : [along, free.y, length, depth]);
      along += length;
    }
    free[upright ? "x" : "y"] += depth;
    free[upright ? "width" : "height"] -= depth;
  }
  return boxes.map(([x, y, width, height]) => ({
    aspect: width / height,
    style: { left: `${(100 * x) / aspect}%`, top: `${100 * y}%`, width: `${(100 * width) / aspect}%`, height: `${100 * height}%` },
  }));
}

function worst(row, side) {
  const depth = row.reduce((a, b) => a + b) / side;
  return Math.max(...row.map((area) => Math.max(area / depth ** 2, depth ** 2 / area)));
}
