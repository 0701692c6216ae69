//go:build integration

package main

import "testing"

func TestAnUploadedCheckoutGetsAPullRequestOnGitea(t *testing.T) {
	b := newBed(t)
	gitea := b.Gitea()
	offersACheckout(t, b, gitea, gitea.Source(), "terminals:\n"+b.SSHD("box").Terminal("box"), "terminal: box\n")
}
