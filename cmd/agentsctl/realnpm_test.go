//go:build integration

package main

import "testing"

func TestAPatchRightAfterAnInstallByNPMKeepsTheSandbox(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "git init -q; echo node_modules/ > .gitignore; echo {} > package.json; git add -A; "+commits("file"))
	b.Write("registry/package/.gitignore", "build\n")
	install := "npm install --no-audit --no-fund --no-update-notifier --no-save --no-package-lock " + servePackage(t, b) + "; "
	// A later install ends by writing its record.
	const again = "touch node_modules/.package-lock.json"
	expectRetained(t, b,
		retained{source: "app", script: install + again},
		retained{source: "app", script: install + "echo >> node_modules/walrus/index.js; " + again, want: "node_modules/walrus/index.js"},
		retained{source: "app", script: install + "echo > node_modules/walrus/mine.js; " + again, want: "node_modules/walrus/mine.js"},
	)
}
