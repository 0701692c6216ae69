package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
)

// hookContentsName is in .git, for the same reason as hookFilesName. It is apart from that, since it is long and no push needs it.
const hookContentsName = "agentsctl-hook-contents"

// hookContents has each of the enclosed files as a hook left it, so that later work among them can be found.
type hookContents map[checkpoint.Path]hookContent

type hookContent struct {
	Blob string `json:"blob"`
	// Stamp spares reading the file again for each hook.
	Stamp string `json:"stamp"`
}

// readHookContents returns an empty record if there is none, or a spoilt one. Every enclosed file then counts as work.
func readHookContents(dir gitDir) (made hookContents) {
	_ = json.Unmarshal([]byte(dir.text(hookContentsName)), &made)
	return made
}

func (made hookContents) hasContent(s snapshot, at checkpoint.Path) bool {
	content, ok := made[at]
	return ok && content.Blob == s.blobOf(string(at))
}

func (made hookContents) hasStamp(s snapshot, at checkpoint.Path) bool {
	content, ok := made[at]
	return ok && content.Stamp == s.stampOf(at)
}

// stampOf returns a file's size and time; empty if it is missing.
func (s snapshot) stampOf(at checkpoint.Path) string {
	info, err := os.Lstat(filepath.Join(s.Dir, string(at)))
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// noteHookContents takes every enclosed file for a hook's, but for those that were work before the hook began.
func (b Branch) noteHookContents(ctx context.Context, s snapshot, dir gitDir, before []checkpoint.Path) error {
	enclosed, err := b.enclosed(ctx, s)
	if err != nil {
		return err
	}
	earlier, made := readHookContents(dir), hookContents{}
	for _, at := range enclosed {
		switch {
		case among(before, at):
		case earlier.hasStamp(s, at):
			made[at] = earlier[at]
		default:
			made[at] = hookContent{Stamp: s.stampOf(at), Blob: s.blobOf(string(at))}
		}
	}
	text, err := json.Marshal(made)
	if err != nil {
		return err
	}
	return dir.write(hookContentsName, string(text))
}
