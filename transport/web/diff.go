package web

import (
	"errors"
	"net/http"
	"strings"

	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// These limit how much of a diff a page shows. The command line shows all of it.
const (
	maxPatch     = 512 << 10
	maxDiffLines = 5000
	shownChanges = 200
)

var errPatchTooLong = errors.New("the diff is too long for a page")

type diffPage struct {
	api.DiffCheckpoints
	api.Diff
	Back, Obstacle string
	Total          int
	Files          []fileDiff
	// Rest is the command that shows the whole diff. It is empty if the page shows all of it.
	Rest string
}

func (p diffPage) heading() heading {
	tab, _, _ := strings.Cut(p.Back, "/")
	return heading{"diff", "Changes", tab}
}

type fileDiff struct {
	Name           string
	Added, Removed int
	Lines          []diffLine
}

// diffLine is a line of a diff, with its CSS class.
type diffLine struct{ Class, Text string }

// patchStart keeps the first maxPatch bytes of a patch. It then returns an error, which stops the copying.
type patchStart struct{ text strings.Builder }

func (p *patchStart) Write(data []byte) (int, error) {
	n, _ := p.text.Write(data[:min(len(data), maxPatch-p.text.Len())])
	if n < len(data) {
		return n, errPatchTooLong
	}
	return n, nil
}

func (d *dashboard) serveDiff(w http.ResponseWriter, r *http.Request) {
	request := api.DiffCheckpoints{Ref: api.Ref{ID: r.PathValue("id")}, From: r.FormValue("from"), To: r.FormValue("to"), Patch: true}
	var patch patchStart
	diff, err := d.commands.Diff(r.Context(), request, &patch)
	page := diffPage{DiffCheckpoints: request, Diff: diff, Back: ownerLink(request.ID), Total: len(diff.Changes)}
	page.Changes = diff.Changes[:min(len(diff.Changes), shownChanges)]
	if obstacle := diff.Obstacle(); obstacle != nil {
		page.Obstacle = obstacle.Error()
	}
	var whole bool
	page.Files, whole = splitPatch(patch.text.String())
	if errors.Is(err, errPatchTooLong) {
		whole, err = false, nil
	}
	if !whole && request.From == "" {
		page.Rest = "agentsctl plan diff " + request.ID
	} else if !whole {
		page.Rest = strings.Join([]string{"agentsctl checkpoint diff", request.ID, request.From, request.To}, " ")
	}
	d.write(w, d.render(page, err), false)
}

// splitPatch splits a patch by file. It leaves out the text before the first file, which is about directories.
func splitPatch(patch string) (files []fileDiff, whole bool) {
	inHunk, room := false, maxDiffLines
	for line := range strings.Lines(patch) {
		room--
		if room < 0 {
			return files, false
		}
		if names, begins := strings.CutPrefix(line, "diff --git "); begins { // The line has the same name twice.
			files = append(files, fileDiff{Name: strings.Replace(names[:max(len(names)/2-1, 0)], "a/", "", 1)})
			inHunk = false
			continue
		}
		if len(files) == 0 {
			continue
		}
		file, class := &files[len(files)-1], "note"
		inHunk = inHunk || line[0] == '@'
		switch {
		case !inHunk && (strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "index ")):
			continue
		case line[0] == '+':
			file.Added, class = file.Added+1, "added"
		case line[0] == '-':
			file.Removed, class = file.Removed+1, "removed"
		case line[0] == ' ':
			class = "same"
		}
		file.Lines = append(file.Lines, diffLine{class, readable.Clip(readable.Text(strings.TrimSuffix(line, "\n")), longestLine)})
	}
	return files, true
}
