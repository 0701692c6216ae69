package checkpoint

import "strings"

// fit is how a glob stands to a path. The last two say that moving a star on cannot help, which keeps matching from taking exponential time.
type fit int

const (
	matched fit = iota
	unmatched
	unmatchedInThisName
	unmatchedAnywhere
)

// wildmatch follows the function of that name in git. Like that, it goes by bytes, not characters.
func wildmatch(glob, text string) fit {
	for at := 0; at < len(glob); at, text = at+1, text[1:] {
		if glob[at] == '*' {
			return matchStars(glob[at:], text, at == 0 || glob[at-1] == '/')
		}
		if text == "" {
			return unmatchedAnywhere
		}
		fits := text[0] != '/'
		switch glob[at] {
		case '?':
		case '[':
			length, holds := matchSet(glob[at:], text[0])
			if length == 0 {
				return unmatchedAnywhere
			}
			at, fits = at+length-1, fits && holds
		case '\\':
			at++
			fits = at < len(glob) && glob[at] == text[0]
		default:
			fits = glob[at] == text[0]
		}
		if !fits {
			return unmatched
		}
	}
	if text != "" {
		return unmatched
	}
	return matched
}

// matchStars takes a glob that begins with a star. Two or more cross directories, if they are a whole name.
func matchStars(glob, text string, beginsName bool) fit {
	rest := strings.TrimLeft(glob, "*")
	crosses := len(glob)-len(rest) > 1 && beginsName && (rest == "" || rest[0] == '/' || strings.HasPrefix(rest, `\/`))
	if rest == "" {
		if !crosses && strings.Contains(text, "/") {
			return unmatchedInThisName
		}
		return matched
	}
	if crosses && rest[0] == '/' && wildmatch(rest[1:], text) == matched {
		return matched
	}
	for ; text != ""; text = text[1:] {
		switch found := wildmatch(rest, text); {
		case found != unmatched && (!crosses || found != unmatchedInThisName):
			return found
		case !crosses && text[0] == '/':
			return unmatchedInThisName
		}
	}
	return unmatchedAnywhere
}

// classes has the first and the last byte of each range of a named class.
var classes = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
}

// matchSet takes a glob that begins with a bracket, and returns the length of that set: 0 if it is malformed.
func matchSet(glob string, c byte) (length int, holds bool) {
	first := 1
	negated := strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^")
	if negated {
		first++
	}
	var low byte // The member before, if a range can begin with it.
	for at := first; at < len(glob); at++ {
		if glob[at] == ']' && at > first {
			return at + 1, holds != negated
		}
		inside, _, closed := strings.Cut(glob[at:], "]")
		if closed && len(inside) > 2 && strings.HasPrefix(inside, "[:") && strings.HasSuffix(inside, ":") {
			ranges, known := classes[inside[2:len(inside)-1]]
			if !known {
				return 0, false
			}
			for ; ranges != ""; ranges = ranges[2:] {
				holds = holds || ranges[0] <= c && c <= ranges[1]
			}
			at, low = at+len(inside), 0
			continue
		}
		isRange := glob[at] == '-' && low != 0 && at+1 < len(glob) && glob[at+1] != ']'
		if isRange {
			at++
		}
		if glob[at] == '\\' && at+1 < len(glob) {
			at++
		}
		if isRange {
			holds, low = holds || low <= c && c <= glob[at], 0
		} else {
			holds, low = holds || c == glob[at], glob[at]
		}
	}
	return 0, false
}
