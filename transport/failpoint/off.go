//go:build !failpoints

// Package failpoint lets a test stop the built binary at a named point. Without
// the build tag `failpoints` it compiles to nothing.
package failpoint

// Reach does nothing in this build.
func Reach(string) {}

// Off is false in this build.
func Off(string) bool { return false }

// Overwrite does nothing in this build.
func Overwrite() {}

// Write returns nil in this build.
func Write() error { return nil }

// DetectRaces does nothing in this build.
func DetectRaces() {}
