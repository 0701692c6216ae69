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
	// With no archive, only times are left. The sleep is the time that a second npm would take to start.
	const forget = `export npm_config_cache="$PWD/.npm"; trap 'rm -r .npm' EXIT; `
	const patch = `node -e 'fs.appendFileSync("node_modules/walrus/index.js", ";")'; `
	expectRetained(t, b,
		retained{source: "app", script: install + again},
		retained{source: "app", script: install + "echo >> node_modules/walrus/index.js; " + again, want: "node_modules/walrus/index.js"},
		retained{source: "app", script: install + "echo > node_modules/walrus/mine.js; " + again, want: "node_modules/walrus/mine.js"},
		retained{source: "app", script: forget + install + patch + "sleep 0.1; " + again, want: "node_modules/walrus/index.js"},
		// However slow a first install was, the birth of its record shows where it ended.
		retained{source: "app", script: forget + install + "touch -d '1 minute ago' node_modules/walrus/package.json; sleep 0.1; " + again},
	)
}
