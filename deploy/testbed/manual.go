package testbed

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Sample is a code block of the manual, or a file among the examples.
type Sample struct {
	// Path is its file's, and Where gives that and its line for a message.
	Path, Where string
	Text        string
}

var codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// Blocks returns the code blocks in a language, from the pages that match a pattern within the repository.
func Blocks(t testing.TB, pattern, language string) (blocks []Sample) {
	t.Helper()
	pages, _ := filepath.Glob(Repository(pattern))
	for _, path := range pages {
		page := readSample(t, path).Text
		for _, at := range codeBlock.FindAllStringSubmatchIndex(page, -1) {
			if page[at[2]:at[3]] == language {
				blocks = append(blocks, Sample{path, fmt.Sprintf("%s:%d", filepath.Base(path), 1+strings.Count(page[:at[0]], "\n")), page[at[4]:at[5]]})
			}
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no block of %s", pattern, language)
	}
	return blocks
}

func readSample(t testing.TB, path string) Sample {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return Sample{path, filepath.Base(path), string(text)}
}

var (
	configKey = regexp.MustCompile(`(?m)^(tick|retention|runs|containers|terminals|agents|projects|notify):`)
	planWork  = regexp.MustCompile(`(?m)^(steps|goal):`)
	otherFile = regexp.MustCompile(`^# \S+\.ya?ml\n`)
)

// PlansAndConfigs returns all YAML in the manual and the examples. A part of a plan is given a step. YAML of
// another kind is left out if its first line names its file, as in `# node.yaml`.
func PlansAndConfigs(t testing.TB) (plans, configs []Sample) {
	t.Helper()
	all := append(Blocks(t, "README.md", "yaml"), Blocks(t, "docs/*.md", "yaml")...)
	if err := filepath.WalkDir(Repository("deploy/examples"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" {
			all = append(all, readSample(t, path))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, sample := range all {
		switch {
		case otherFile.MatchString(sample.Text):
		case configKey.MatchString(sample.Text):
			configs = append(configs, sample)
		case planWork.MatchString(sample.Text):
			plans = append(plans, sample)
		default:
			sample.Where += " (taken for part of a plan; if it is not, begin it with a line such as `# node.yaml`)"
			sample.Text += "steps: [{run: make}]\n"
			plans = append(plans, sample)
		}
	}
	return plans, configs
}

var commentedOut = regexp.MustCompile(`(?m)^( *)#(\S|  )`)

// Uncomment turns on each setting that `init` comments out. Prose has one space after its `#`, and stays.
func Uncomment(file string) string { return commentedOut.ReplaceAllString(file, "$1$2") }
