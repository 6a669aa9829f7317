# Runs scrimp's hook. Without scrimp, it says once how to get it and does nothing else.
if command -v scrimp >/dev/null 2>&1; then
    exec scrimp hook claude-code --from plugin
fi
cat >/dev/null
told="$CLAUDE_PLUGIN_DATA/told-how-to-install"
if [ -n "$CLAUDE_PLUGIN_DATA" ] && mkdir -p "$CLAUDE_PLUGIN_DATA" && mkdir "$told"; then
    echo '{"systemMessage": "The scrimp plugin needs the scrimp command. In a checkout of its repository, run `uv tool install .` or `pipx install .`, then start Claude Code again."}'
fi 2>/dev/null
exit 0
