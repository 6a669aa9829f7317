# Prints the layer table of the conversation that is named, or why there is none.
if command -v scrimp >/dev/null 2>&1; then
    COLUMNS=100 scrimp layers "$1" 2>&1
else
    echo 'scrimp is not installed. In a checkout of its repository, run `uv tool install .` or `pipx install .`'
fi
exit 0
