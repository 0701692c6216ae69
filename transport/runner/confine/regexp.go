package confine

import (
	"regexp"
	"sync"
)

// lazyRegexp compiles a pattern at its first use, since the helper of each confined run is a new process, which needs none of them.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
