//go:build integration

package gitea_test

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/transport/tracker/forge/markdown/hostile"
)

var hostileComments = flag.Int("hostile", 150, "how many generated comments Gitea is given to render")

func hostileText(t *testing.T, r repository) {
	live := regexp.MustCompile(`<(` + strings.Join(hostile.Elements, "|") + `)[\s/>]|>@` + testbed.Reviewer + `</a>`)
	bare := r.open()
	r.Comment(testbed.Maintainer, bare.Number, "@"+testbed.Reviewer)
	r.Comment(testbed.Maintainer, bare.Number, "[[a.png]]")
	for _, comment := range r.Item(bare.Number).Comments {
		if !live.MatchString(comment.HTML) || !r.Notified(testbed.Reviewer, bare.Number) {
			t.Fatalf("this test would not notice the harm in %s", comment.HTML)
		}
	}

	const perIssue = 25
	for first := 0; first < *hostileComments; first += perIssue {
		ref := r.open()
		for seed := first; seed < first+perIssue; seed++ {
			parts := append(hostile.Parts(testbed.Reviewer).Example(seed), hostile.LastPart)
			if _, err := r.tracker.Post(t.Context(), ref, fmt.Sprint("key:", seed), parts); err != nil {
				t.Fatal(err)
			}
		}
		for _, comment := range r.Item(ref.Number).Comments {
			if live.MatchString(comment.HTML) || !strings.HasSuffix(strings.TrimSpace(comment.HTML), ">"+hostile.LastPart+"</p>") {
				t.Errorf("%q renders as\n%s", comment.Source, comment.HTML)
			}
		}
		if r.Notified(testbed.Reviewer, ref.Number) {
			t.Errorf("one of the seeds from %d on mentions someone", first)
		}
	}
}
