"""Tells the text that agents write in the user's name from what the user typed."""

import re

is_from_client = re.compile(
    r"<(?:(?:command|local-command|bash|system|ide|turn)[-_][\w-]+|collaboration_mode|skill"
    r"|user(?:_\w+|-prompt-submit-hook|-memory-input)|environment_details"
    r"|\w+[-_ ](?:instructions|context|notification|message|switch|plugins)|/?image\b[^>]*)>"
    r"|# AGENTS\.md|\[Request interrupted|Caveat: The m|Base directory for this skill"
    r"|Tool loaded\.\s*\Z"
).match
