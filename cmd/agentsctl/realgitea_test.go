//go:build integration && release

package main

import (
	"testing"

	"agentsctl/deploy/testbed"
)

// These cases depend on what the forge does. They share one server, which is slow to start.
func TestDeliveriesToGitea(t *testing.T) {
	server := newBed(t).Gitea()
	for name, test := range map[string]func(*testing.T, *testbed.Bed, testbed.Forge){
		"an issue that is reopened after a squash merge starts from today's base": func(t *testing.T, b *testbed.Bed, forge testbed.Forge) {
			reopensAfterASquash(newDelivery(t, b, forge), "freed")
		},
		"a commit that would close another issue goes back to the agent": func(t *testing.T, b *testbed.Bed, forge testbed.Forge) {
			closesNoOtherIssue(t, newDelivery(t, b, forge))
		},
		"a file that was refused is gone once the agent removes it": func(t *testing.T, b *testbed.Bed, forge testbed.Forge) {
			dropsARefusedFile(t, newDelivery(t, b, forge))
		},
		"an empty repository needs a first commit": asksForAFirstCommit,
		"files in Git LFS go there and come back":  exchangesLFSFiles,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			test(t, b, server.Another(b))
		})
	}
}

func TestAPullRequestOnGiteaGoesThroughReviewWhileLeadersAreKilled(t *testing.T) {
	b, c := newCluster(t)
	goesThroughReview(t, b, c, b.Gitea())
}

func TestAPersonsCommitsOnGiteaAreNeverOverwritten(t *testing.T) {
	b := newBed(t)
	keepsPeoplesCommits(t, b, b.Gitea())
}
