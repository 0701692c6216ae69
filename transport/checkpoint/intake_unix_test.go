//go:build unix

package checkpoint

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnotherMachineCannotWriteThroughALink(t *testing.T) {
	for name, c := range map[string]struct {
		from    func(f forgery, outside string) []entry
		applies bool
	}{
		"that it says is a directory": {from: func(f forgery, _ string) []entry { return []entry{f.dir("link", f.file("file", "theirs"))} }},
		"that it says is not there":   {from: func(forgery, string) []entry { return nil }},
		"that it replaces":            {func(_ forgery, outside string) []entry { return []entry{linkEntry("link", outside)} }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, f := receiver(t), forgery{}
			link := filepath.Join(w.Dir, "link")
			if err := os.Symlink(outside(w), link); err != nil {
				t.Fatal(err)
			}
			expectUntouched(t, w, link)
			from := c.from(f, outside(w))
			if err := f.apply(w, f.tree(from...), f.tree(f.dir("link", f.file("file", "x"), f.file("new", "x")))); (err == nil) != c.applies {
				t.Errorf("got %v", err)
			}
		})
	}
}
