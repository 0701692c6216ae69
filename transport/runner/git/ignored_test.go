//go:build unix

package git_test

import (
	"cmp"
	"runtime"
	"testing"

	"agentsctl/transport/runner/git"
)

// among makes a source in src, or at dir within it, and runs a step in a copy of it.
func (w world) among(setup, dir, step string) git.Ignores {
	w.Helper()
	dir = "src/" + cmp.Or(dir, ".")
	w.sh(".", "mkdir src; cd src\n"+setup+"\ncd $TOP; cp -RP "+dir+"/. sandbox; cd sandbox\n"+step)
	return git.Ignores{Git: w.Git, Source: w.at(dir), Sandbox: w.at("sandbox"), Scratch: w.at("scratch")}
}

func TestAmongReturnsWhatGitIgnores(t *testing.T) {
	const logs = "repo .; ignore '*.log' build/; commit; "
	for name, c := range map[string]struct{ setup, dir, step, changes, want string }{
		"no changes": {setup: logs},
		"a repository": {
			setup: logs + "put old.log gone.log", step: "put file new old.log new.log build/a/b; rm gone.log",
			changes: "~file +new ~old.log +new.log +build/a/b -gone.log", want: "build/a/b gone.log new.log old.log",
		},
		"force-added files": {
			setup: logs + "put a.log b.log c.log; git add -f a.log b.log", step: "put a.log c.log d.log; rm b.log; git add -f d.log",
			changes: "~a.log -b.log ~c.log +d.log", want: "c.log",
		},
		"a file removed with .gitignore": {setup: logs + "put a.log", step: "rm a.log .gitignore", changes: "-.gitignore -a.log", want: "a.log"},
		"a file removed with .git":       {setup: logs + "put a.log", step: "rm -rf a.log .git; put b.log", changes: "-a.log +b.log", want: "a.log b.log"},
		"rules added in the sandbox": {
			setup: "repo .", step: "ignore out/ file; put out/a file", changes: "+.gitignore +out/a ~file", want: "out/a",
		},
		"info/exclude": {
			setup: "repo .; mkdir .git/info; echo '*.x' >.git/info/exclude; put a.x", step: "put b.x c; rm a.x", changes: "-a.x +b.x +c", want: "a.x b.x",
		},
		"the user's own rules": {
			setup: "mkdir -p ~/.config/git; echo '*.x' >~/.config/git/ignore; put a.x", step: "put b.x c; rm a.x", changes: "-a.x +b.x +c", want: "a.x b.x",
		},
		"a subdirectory of a repository": {
			setup: logs + "ignore /part/own; put part/a.log part/kept.log; git add -f part/kept.log", dir: "part",
			step:    "rm a.log; put kept.log b.log own new mine; ignore mine; mkdir build",
			changes: "-a.log ~kept.log +b.log +own +new +mine +build/", want: "a.log b.log build/ mine own",
		},
		".gitignore and no repository": {
			setup: "ignore '*.log'; put a.log a", step: "rm a.log a; put b.log b", changes: "-a.log -a +b.log +b", want: "a.log b.log",
		},
		"a source that its repository ignores whole": {
			setup: "repo .; ignore '*'; put part/a part/a.log; cd part; ignore '*.log'", dir: "part", step: "put a b b.log; rm a.log",
			changes: "~a +b -a.log +b.log", want: "a.log b.log",
		},
		"a nested repository has its own rules": {
			setup: logs + "repo in; cd in; ignore '*.tmp'; put a.log a.tmp", step: "rm in/a.*; put in/b.log in/b.tmp",
			changes: "-in/a.log -in/a.tmp +in/b.log +in/b.tmp", want: "in/a.tmp in/b.tmp",
		},
		"repositories within an ignored directory": {
			setup: logs + "repo build/old; repo build/old/deep", step: "rm -rf build; repo build/new",
			changes: "-build/old/file -build/old/deep/file +build/new/file", want: "build/new/file build/old/deep/file build/old/file",
		},
		"a submodule, even one that matches a pattern": {
			setup: logs + "repo ../lib; git submodule -q add -f $TOP/lib build/lib; cd build/lib; ignore '*.tmp'; put a.tmp",
			step:  "cd build/lib; put file a.tmp b.tmp b.log", changes: "~build/lib/file ~build/lib/a.tmp +build/lib/b.tmp +build/lib/b.log",
			want: "build/lib/a.tmp build/lib/b.tmp",
		},
		"a .git that leads nowhere": {
			setup: "echo 'gitdir: /nowhere' >.git; ignore '*.log'; put a.log", step: "put a.log b", changes: "~a.log +b", want: "a.log",
		},
		"a linked worktree": {
			setup: "repo main; cd main; mkdir .git/info; echo '*.x' >.git/info/exclude; git worktree add -q ../linked; cd ../linked; put a.x b.x; git add -f b.x",
			dir:   "linked", step: "rm .git a.x; cp -R $TOP/src/main/.git .; put b.x c.x", changes: "-a.x ~b.x +c.x", want: "a.x c.x",
		},
		"a directory that became a link": {
			setup: logs + "put dir/a dir/a.log", step: "rm -r dir; ln -s . dir", changes: "+dir -dir/a -dir/a.log", want: "dir/a.log",
		},
		"links that became directories": {
			setup: logs + "put part/real/a; ln -s real part/full; ln -s real part/empty", dir: "part", step: "rm full empty; mkdir empty; put full/a b.log",
			changes: "-full +full/a -empty +empty/ +b.log", want: "b.log",
		},
		"empty directories": {
			setup: logs + "mkdir -p a/build old", step: "rmdir a/build old; mkdir build new", changes: "-a/build/ -old/ +build/ +new/", want: "a/build/ build/",
		},
		"odd names": {
			setup: logs + "put '*.log' kept.log; git add -f kept.log", step: "put '*.log' ':a.log' ':(top)b' ':!c' '[d].log' 'e\n.log' 'f.log\n' -g.log",
			changes: "~*.log +:a.log +:(top)b +:!c +[d].log +e\n.log +f.log\n +-g.log", want: "*.log -g.log :a.log [d].log e\n.log",
		},
		"invalid UTF-8": {setup: logs, step: "put '\xff.log' '\xfe'", changes: "+\xff.log +\xfe", want: "\xff.log"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "invalid UTF-8" && runtime.GOOS != "linux" {
				t.Skip("the file system refuses such names")
			}
			w := newWorld(t)
			ignores := w.among(c.setup, c.dir, c.step)
			defer w.readsOnly("src", "sandbox")()
			got, err := ignores.Among(t.Context(), parse(c.changes))
			if err != nil {
				t.Fatal(err)
			}
			w.equal("ignored", join(got), c.want)
		})
	}
}

func TestAmongGoesByTheSandboxWhenThereIsNoSource(t *testing.T) {
	w := newWorld(t)
	ignores := w.among("", "", "ignore '*.log'; put a a.log")
	ignores.Source = ""
	defer w.readsOnly("sandbox")()
	got, err := ignores.Among(t.Context(), parse("+.gitignore +a +a.log"))
	if join(got) != "a.log" || err != nil {
		t.Errorf("got %q, %v; want a.log", got, err)
	}
}

func TestAmongNeedsGitOnlyWhereThereAreRules(t *testing.T) {
	for name, c := range map[string]struct {
		setup, dir, step string
		needed           bool
	}{
		"no rules":                    {},
		"a repository":                {setup: "repo .", needed: true},
		"an enclosing repository":     {setup: "repo .; mkdir part", dir: "part", needed: true},
		"rules that a step added":     {step: "ignore b", needed: true},
		"rules that a step removed":   {setup: "ignore a", step: "rm .gitignore", needed: true},
		"rules within a subdirectory": {setup: "mkdir dir; cd dir; ignore a", needed: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			ignores := w.among(c.setup, c.dir, c.step)
			ignores.Env = []string{"PATH=" + w.at("home")}
			got, err := ignores.Among(t.Context(), parse("-dir/a +b"))
			if c.needed {
				w.fails(err, "--include-ignored")
			} else if got != nil || err != nil {
				t.Errorf("got %q, %v; want nothing", got, err)
			}
		})
	}
}

func TestAmongFailsWhenItCannotReadTheRules(t *testing.T) {
	for name, c := range map[string]struct {
		dir, damage string
		notAsRoot   bool
	}{
		"a damaged index":                {damage: "echo junk >.git/index"},
		"a damaged enclosing repository": {dir: "part", damage: "echo junk >.git/index"},
		"an unreadable .gitignore":       {damage: "chmod 0 .gitignore", notAsRoot: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.notAsRoot {
				skipAsRoot(t)
			}
			w := newWorld(t)
			ignores := w.among("repo .; ignore '*.log'; put a.log part/a.log", c.dir, "rm a.log")
			w.sh("src", c.damage)
			defer w.readsOnly("src", "sandbox")()
			_, err := ignores.Among(t.Context(), parse("-a.log"))
			w.fails(err, "--include-ignored")
		})
	}
}
