package agent

import (
	"regexp"
	"sync"
)

// lazyRegexp compiles a pattern at its first use, since each shim and each helper of a confined run is a new process, which needs few of them.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
