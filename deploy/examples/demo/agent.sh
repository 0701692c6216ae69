#!/bin/sh
# Stands in for a coding agent: the prompt is on stdin, and the first line printed has the tag.
language=$(sed -n 's/^\/continue In \([A-Za-z]*\).*/\1/p')
if [ -z "$language" ]; then
	echo "[question] In which language should it greet?"
elif [ ! -e greet.sh ]; then
	echo 'echo "Bonjour, $1"' >greet.sh
	echo "[progress] Wrote greet.sh, in $language. Its test is next."
else
	echo 'test "$(sh greet.sh world)" = "Bonjour, world"' >greet_test.sh
	sh greet_test.sh && echo "[review] Added greet_test.sh, which passes."
fi
