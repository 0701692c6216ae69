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
	readable.FileStat
	Lines []diffLine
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

var lineClasses = map[readable.PatchLine]string{
	readable.Remark: "note", readable.HunkStart: "note", readable.AddedLine: "added", readable.RemovedLine: "removed", readable.SameLine: "same",
}

// splitPatch splits a patch by file. It leaves out the text before the first file, which is about directories.
func splitPatch(patch string) (files []fileDiff, whole bool) {
	var stat readable.PatchStat
	room := maxDiffLines
	for line := range strings.Lines(patch) {
		room--
		if room < 0 {
			return files, false
		}
		line = strings.TrimSuffix(line, "\n")
		class, shown := lineClasses[stat.Take(line)]
		if len(files) < len(stat.Files) {
			files = append(files, fileDiff{})
		}
		if len(files) == 0 {
			continue
		}
		file := &files[len(files)-1]
		file.FileStat = stat.Files[len(files)-1]
		if shown {
			file.Lines = append(file.Lines, diffLine{class, readable.Clip(readable.Text(line), longestLine)})
		}
	}
	return files, true
}
