package agent

import (
	"bytes"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
)

// denialLine matches a line in which a program says that the system refused it a path. Each has one of denialWords.
var (
	denialLine  = regexp.MustCompile(`(?m)^.+: ([Rr]ead-only file system|[Pp]ermission denied)$|^.*\b(EROFS|EACCES): .+$`)
	denialWords = []string{"only file system", "ermission denied"}
)

// AddDenials adds to the report of a confined agent what confinement refused it. A CLI cannot know of that, and has no event
// for it. But each CLI's events quote its tools' output, where the refusal shows with its path.
func AddDenials(report *run.Report, stdout *io.SectionReader) error {
	return eachLine(io.NewSectionReader(stdout, 0, stdout.Size()), func(event []byte) bool {
		if !slices.ContainsFunc(denialWords, func(word string) bool { return bytes.Contains(event, []byte(word)) }) {
			return true
		}
		decoder := jsontext.NewDecoder(bytes.NewReader(event), jsontext.AllowInvalidUTF8(true))
		for {
			token, err := decoder.ReadToken()
			if err != nil {
				return true
			}
			if token.Kind() == '"' {
				drivers.DenyEach(report, denialLine.FindAllString(token.String(), -1))
			}
		}
	})
}
