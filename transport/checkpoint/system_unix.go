//go:build unix

package checkpoint

import "os"

// maxSingleSyncs is the number of changes past which syncing the whole disk is quicker.
const maxSingleSyncs = 200

// keptMode returns the part of a mode that this system's disks store.
func keptMode(mode uint32, _ bool) uint32 { return mode }

// foldCase is applied to patterns, and to the paths that they are matched against.
func foldCase(path string) string { return path }

// blocksRename reports whether a file or a link must be removed before another takes its name.
func blocksRename(_, _ entry) bool { return false }

// checkNames refuses a surveyed directory whose new names this system cannot have.
func checkNames(string, []string, *delta) error { return nil }

// applyLock opens the file that an apply locks, which is the source directory itself.
func (*Store) applyLock(source *os.Root) (*os.File, error) { return source.Open(".") }
