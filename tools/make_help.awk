# Prints a Makefile's help: `### text` is a heading, and `## text` describes the next line's name.
/^### / { printf "%s%s\n", headings++ ? "\n" : "", substr($0, 5); next }
/^## / { text = substr($0, 4); next }
text { sub(/^export /, ""); sub(/[: ].*/, ""); printf "  %-21s%s\n", $0, text; text = "" }
