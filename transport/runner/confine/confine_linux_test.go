package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
)

const person = "[user]\n\tname = Person\n\temail = person@example.com\n"

func TestARunCanWorkAndCommit(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.write("home/.gitconfig", person+"[commit]\n\tgpgsign = true\n")
		h.equal("its output", h.confined(`
			mkdir -p a b .husky; echo new >a/new; mv a/new b/; : >file; chmod +x b/new; echo hook >.husky/pre-commit
			git init -q; git add -A; git commit -qm work; git log --format='%an %s'
			echo temporary >"$TMPDIR/file"; cat "$TMPDIR/file" ~/notes; head -c1 /dev/urandom >/dev/null`), "Person work\ntemporary\nnotes")
		if exists(h.run.ScratchDir) {
			h.Error("its temporary files outlast it")
		}
	})
}

func TestAReadOnlyRunWritesOnlyCachesAndTemporaryFiles(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.run.Command.Permissions = run.ReadOnly
		h.confined(`cat file; denied 'echo >file'; denied 'mkdir new'; denied 'rm file'; echo >"$TMPDIR/file"; echo >"$XDG_CACHE_HOME/file"
			mkdir "$CARGO_TARGET_DIR"`)
	})
}

func TestAllowOpensWhatItNamesAndNoMore(t *testing.T) {
	atEachLevel(t, func(h *host) {
		for _, name := range []string{"home/.netrc", "home/.ssh/known_hosts", "home/.ssh/id", "home/.m2/settings.xml"} {
			h.write(name, name+"\n")
		}
		h.run.Command.Allow = run.Allow{Read: []string{"~/.netrc", "~/.ssh/known_hosts"}, Write: []string{"~/.m2"}}
		h.confined(`cat ~/.netrc ~/.ssh/known_hosts; echo >~/.m2/new; denied 'echo >~/.netrc'; denied 'cat ~/.ssh/id'`)
	})
}

func TestAHomeThatIsWritableStillHidesItsKeys(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.write("home/.ssh/id", "key")
		h.write("home/project/file", "")
		h.run.Command.Allow.Write = []string{"~/"}
		h.confined(`echo >~/notes; echo >~/project/new; denied 'cat ~/.ssh/id'; denied 'echo >~/.ssh/authorized_keys'; denied 'mv ~/.ssh ~/project/'`)
	})
}

func TestARunCommitsInALinkedWorktreeButCannotChangeItsRepositorysSettings(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.write("home/.gitconfig", person)
		h.unconfined("git init -q main; cd main; git commit -qm first --allow-empty; git worktree add -qb side ../linked")
		h.run.Workspace, h.run.InPlace = h.path("linked"), true
		h.confined(`echo new >new; git add new; git commit -qm second
			denied 'echo >../main/.git/hooks/pre-commit'; denied 'git config core.fsmonitor ./mine'; denied 'echo >../main/new'`)
		h.equal("the branch", h.unconfined("git -C main log --format=%s side"), "second\nfirst\n")
	})
}

func TestARunCommitsInASubmoduleButCannotChangeAnyOtherRepository(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.write("home/.gitconfig", person+"[protocol \"file\"]\n\tallow = always\n")
		h.unconfined("git init -q lib; git -C lib commit -qm first --allow-empty; git init -q main; cd main; git submodule -q add ../lib; mkdir ours")
		h.run.Workspace, h.run.InPlace = h.path("main/lib"), true
		h.confined(`echo new >new; git add new; git commit -qm second; denied 'echo >../.git/config'`)
		h.equal("the branch", h.unconfined("git -C main/lib log --format=%s"), "second\nfirst\n")
		h.run.Workspace = h.path("main/ours")
		h.confined(`cp ../lib/.git .git`)
		h.confined(`denied 'echo >../.git/modules/lib/config'`)
	})
}

func TestWithNamespacesARunHasATmpOfItsOwn(t *testing.T) {
	atEachLevel(t, func(h *host) {
		name := filepath.Join(tmp, filepath.Base(h.dir)+"-own")
		defer os.Remove(name)
		script := "denied 'echo >" + name + "'"
		if h.level.Namespaces {
			script = "cp /bin/true " + name + "; " + name + `; mv ` + name + ` "$TMPDIR/moved"; echo >` + name
		}
		h.confined(script)
		if exists(name) {
			h.Error("it wrote to the host's /tmp")
		}
	})
}

func TestALinkInTmpCanBeFollowed(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.check(os.Symlink(h.path("home"), h.dir+"-link"))
		defer os.Remove(h.dir + "-link")
		h.run.Env = append(h.run.Env, "LINK="+h.dir+"-link")
		h.equal("its output", h.confined(`cat "$LINK/notes"; denied 'echo >"$LINK/notes"'`), "notes")
	})
}

func TestAnEntryOfTmpIsShownWhateverItsName(t *testing.T) {
	atEachLevel(t, func(h *host) {
		file, err := os.CreateTemp(tmp, "confine-*-\xff")
		h.check(err)
		defer os.Remove(file.Name())
		_, err = file.WriteString("text")
		h.check(errors.Join(err, file.Close()))
		h.run.Command.Input = file.Name()
		pattern := strings.TrimSuffix(file.Name(), "\xff") + "*"
		h.equal("its output", h.confined(`set -- `+pattern+`; cat "$1"; file=$1; denied 'echo >"$file"'; denied 'rm "$file"'`), "text")
	})
}

func TestACrowdedTmpShowsWhatIsNewOrNamed(t *testing.T) {
	h := newHost(t, Level{})
	for _, name := range []string{"tmp/named", "tmp/forgotten"} {
		h.write(name, "")
		h.check(os.Chtimes(h.path(name), time.Unix(1, 0), time.Unix(1, 0)))
	}
	for i := range 3 * mostShown {
		h.write(fmt.Sprint("tmp/", i), "")
	}
	shown := entriesToShow(h.path("tmp"), []string{"PATH=/bin:" + h.path("tmp/named/bin")})
	h.equal("what is shown", fmt.Sprint(len(shown), " ", string(shown[len(shown)-1].Name)), fmt.Sprint(mostShown+1, " named"))
}

func TestAnOldFileInACrowdedTmpIsShownIfThePromptNamesIt(t *testing.T) {
	var oldest string
	for i := range mostShown + 1 {
		entry, err := os.MkdirTemp("/tmp", "crowd-")
		if err == nil && i == 0 {
			oldest, err = entry, os.Chtimes(entry, time.Time{}, time.Unix(1, 0))
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.Remove(entry) })
	}
	atEachLevel(t, func(h *host) {
		h.run.Command.Input = "Look at " + oldest + "."
		h.confined("cd /tmp; ls " + filepath.Base(oldest)) // The script itself must not name it.
	})
}

// Each would keep the run from reading a file in /etc that is replaced while it lasts.
func TestNoSystemFileIsHiddenNeedlessly(t *testing.T) {
	h := newHost(t, Level{})
	c, _, err := Plan(h.run, h.level)
	h.check(err)
	for path, access := range c.Paths {
		if access == Hidden && within(path, "/etc") && unix.Access(path, unix.R_OK) != nil && unix.Access(path, unix.X_OK) != nil {
			t.Errorf("%s is hidden, although this user cannot reach it", path)
		}
	}
}

func TestARunCannotWidenTheNextOnesAccess(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.write("home/.gitconfig", person)
		h.write("home/shared/sub/file", "")
		h.write("private/file", "")
		h.unconfined("git init -q main; cd main; git commit -qm first --allow-empty; git worktree add -qb side ../linked; mkdir ../ours")
		h.run.Workspace, h.run.InPlace = h.path("ours"), true
		h.run.Command.Allow.Write = []string{"~/shared"}
		h.confined(`cp ../linked/.git .git; rm -r ~/shared/sub; ln -s "$HOST/private" ~/shared/sub`)
		h.run.Command.Allow.Write = []string{"~/shared", "~/shared/sub"}
		h.confined(`denied 'echo >../main/.git/refs/heads/side'; denied 'echo >../private/file'`)
	})
}

func TestARunKeepsItsEnvironmentButForCredentials(t *testing.T) {
	h := newHost(t, probed(t))
	h.run.Env = append(h.run.Env, strings.Fields(`EDITOR=vi OPENAI_API_KEY=model GITHUB_TOKEN=withheld AWS_SECRET_ACCESS_KEY=withheld SSH_AUTH_SOCK=/withheld
		GITEA_TOKEN=secret PLANE_API_KEY=allowed GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=http.extraheader GIT_CONFIG_VALUE_0=withheld
		GIT_CONFIG_KEY_1=core.abbrev GIT_CONFIG_VALUE_1=9`)...)
	h.run.Command.Secrets = []string{"GITEA_TOKEN"}
	h.run.Command.Allow.Env = []string{"PLANE_API_KEY"}
	h.equal("its output", h.confined(`denied 'env | grep withheld'; echo $EDITOR $OPENAI_API_KEY $GITEA_TOKEN $PLANE_API_KEY $(git config core.abbrev)`),
		"vi model secret allowed 9")
}

func TestARunGetsGitsAndNPMsSettingsWithoutTheirCredentials(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.write("home/.gitconfig", person+"[include]\n\tpath = .gitconfig-work\n[url \"https://planted@git.example.com/\"]\n\tinsteadOf = work:\n")
		h.write("home/.gitconfig-work", "[http]\r\n\textraHeader = Authorization: planted\r\n\tpostBuffer = 9\r\n")
		h.write("home/.npmrc", "registry=https://npm.example.com/\n//npm.example.com/:_authToken=planted\n")
		h.equal("its output", h.confined(`git config user.name; git config http.postBuffer; cat "$NPM_CONFIG_USERCONFIG"
			denied 'git config --list | grep planted'; denied 'cat ~/.gitconfig ~/.gitconfig-work ~/.npmrc | grep planted'`),
			"Person\n9\nregistry=https://npm.example.com/")
	})
}

func TestGitCanReadItsSettingsWithoutACredentialThatSpansLines(t *testing.T) {
	h := newHost(t, probed(t))
	h.write("home/.gitconfig", `[credential]
	helper = "!f() { \
		echo password=planted; \
	}; f"
[user] # C:\
	name = Per\
son
`)
	h.equal("its output", h.confined(`git config user.name; denied 'git config --list | grep planted'`), "Person")
}

func TestARunSharesThePersonsCaches(t *testing.T) {
	atEachLevel(t, func(h *host) {
		for _, name := range []string{"home/.cache/go-build/old", "home/.npm/old", "home/go/bin/tool", "home/moved/old"} {
			h.write(name, "")
		}
		h.write("home/.config/go/env", "GOMODCACHE="+h.path("home/moved")+"\n")
		h.confined(`for cache in "$XDG_CACHE_HOME/go-build" ~/.npm ~/moved; do mv "$cache/old" "$cache/new"; done
			mkdir "$XDG_CACHE_HOME/any-tool"; denied 'echo >~/go/bin/tool'`)
		h.unconfined("ls home/.cache/go-build/new home/.npm/new home/moved/new; test ! -e home/.cache/any-tool")
	})
}

func TestARunHasACacheWhateverBecameOfThePersons(t *testing.T) {
	h := newHost(t, probed(t))
	const use = `mkdir -p "$XDG_CACHE_HOME/go-build"; echo >"$XDG_CACHE_HOME/go-build/new"`
	h.write("home/.cache/go-build/old", "")
	h.run.Command.Allow.Read = []string{"~/.cache"}
	h.confined(use)

	h.write("moved/go-build/old", "")
	h.run.Env = append(h.run.Env, "XDG_CACHE_HOME="+h.path("moved"))
	h.confined(use)

	h.unconfined("rm moved/go-build/new; rm -r moved")
	h.confined(use)
}

func TestACLIKeepsItsThreadAndItsLoginButNotItsSettings(t *testing.T) {
	atEachLevel(t, func(h *host) {
		h.write("home/.codex/config.toml", "settings\n")
		h.write("home/.codex/auth.json", `"old"`)
		h.write("home/.codex/sessions/the-persons", "")
		h.write("home/.claude/.credentials.json", "{}")
		h.run.Command.Kind = agent.Codex
		h.equal("its output", h.confined(`cd "$CODEX_HOME"; cat config.toml auth.json
			denied 'echo hook >>config.toml'; denied 'cat ~/.codex/sessions/the-persons'; denied 'cat ~/.claude/.credentials.json'
			echo hook >hooks.json; echo thread >sessions/ours; printf '"renewed"' >auth.json`), "settings\n\"old\"")
		h.equal("the real login", h.read("home/.codex/auth.json"), `"renewed"`)
		h.equal("the next run's output", h.confined(`cd "$CODEX_HOME"; cat sessions/ours; test ! -e hooks.json`), "thread")
	})
}

func TestALoginIsNeverReplacedThroughALinkOrByWhatIsNotOne(t *testing.T) {
	h := newHost(t, probed(t))
	h.write("home/.codex/auth.json", `"login"`)
	h.write("home/.aws/credentials", `"planted"`)
	h.run.Command.Kind = agent.Codex
	for _, change := range []string{"ln -sf ~/.aws/credentials auth.json", "rm auth.json; mkfifo auth.json", "echo '{' >auth.json", "rm auth.json"} {
		h.confined(`cd "$CODEX_HOME"; ` + change)
		h.equal(change, h.read("home/.codex/auth.json"), `"login"`)
	}
}

func TestAThreadGoesOnWhenPermissionsChange(t *testing.T) {
	const file = "/sessions/2026/01/02/rollout-now-thread.jsonl"
	h := newHost(t, Level{})
	command := run.Command{Kind: agent.Codex, Thread: "thread"}
	h.write("home/.codex"+file, "first\n")
	CarryThread(command, h.run.Env, h.run.Threads, true)
	h.equal("the confined thread", h.read("root/threads/ours/CODEX_HOME"+file), "first\n")
	h.write("root/threads/ours/CODEX_HOME"+file, "first\nsecond\n")
	CarryThread(command, h.run.Env, h.run.Threads, true)
	CarryThread(command, h.run.Env, h.run.Threads, false)
	h.equal("the real thread", h.read("home/.codex"+file), "first\nsecond\n")
}

func TestAProgramThatCannotStartIsAnError(t *testing.T) {
	h := newHost(t, probed(t))
	h.run.ScratchDir = h.path("root/runs/1/own")
	c, env, err := Plan(h.run, h.level)
	h.check(err)
	defer c.Close()
	_, err = c.Start(h.path(workspace+"/file"), []string{"file"}, env, [3]*os.File{os.Stdin, os.Stdout, os.Stderr})
	if err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("got %v", err)
	}
}
