//go:build integration && release

package main

import "testing"

// These are the versions of Landlock in Debian 12, Ubuntu 24.04 and Debian 13.
func TestARealAgentDoesItsJobOnOlderKernels(t *testing.T) {
	worksConfined(t, map[string][]string{
		"Landlock ABI 2":                     append(landlockAbove(2), "namespaces"),
		"Landlock ABI 4":                     append(landlockAbove(4), "namespaces"),
		"Landlock ABI 6":                     append(landlockAbove(6), "namespaces"),
		"user namespaces and Landlock ABI 2": landlockAbove(2),
	})
}
