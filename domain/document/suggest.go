package document

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest advises on a word that is not among choices: the likely typo, or else
// the choices themselves.
func Suggest[T ~string](got T, choices []T) string {
	if near, ok := Nearest(got, choices); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(choices) == 0 {
		return "there are none"
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	slices.Sort(names)
	return "use one of: " + strings.Join(names, ", ")
}

// Nearest returns the choice that got is plausibly a typo of.
func Nearest[T ~string](got T, choices []T) (nearest T, found bool) {
	const longestWord = 64
	if len(got) > longestWord {
		return "", false
	}
	best := 2 + len(got)/4
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		distance := levenshtein.ComputeDistance(strings.ToLower(string(got)), strings.ToLower(string(choice)))
		if distance < best {
			nearest = choice
			found = true
			best = distance
		}
	}
	return nearest, found
}
