package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
)

// realHome returns where a CLI keeps its files when it is not confined.
func realHome(home agent.Home, env environment) string {
	return env.dir(home.Variable, filepath.Join(cmp.Or(env["HOME"], env["USERPROFILE"]), home.Default))
}

// hideCLIs hides every agent CLI's login and threads, which hold other people's work. The run's own CLI gets what it needs from replaceHomes.
func (p *planner) hideCLIs() {
	for _, driver := range agent.Drivers() {
		for _, home := range driver.Confinement.Homes {
			original := realHome(home, p.env)
			p.hideIn(original, slices.Concat(home.Keys, home.Logins, home.Copies, home.InHome, home.Threads)...)
			p.hide(matches(original, home.Private...)...)
			p.hideIn(p.home, home.InHome...)
		}
	}
}

// replaceHomes gives the run's CLI directories of its own, in the scratch directory.
func (p *planner) replaceHomes(homes []agent.Home) error {
	for i, home := range homes {
		name, original := homeName(i), realHome(home, p.env)
		p.Dirs = append(p.Dirs, name)
		for _, path := range matches(original, home.Settings...) {
			p.Links[filepath.Join(name, path[len(original):])] = path
		}
		for _, path := range matches(original, home.Keys...) {
			p.Links[filepath.Join(name, path[len(original):])] = path
			p.open(Read, path)
		}
		if home.Own != "" {
			for _, path := range matches(original, "*") {
				if entry := filepath.Base(path); entry != home.Own {
					p.Links[filepath.Join(name, entry)] = path
				}
			}
		}
		for _, file := range home.Copies {
			p.Copies[filepath.Join(name, file)] = filepath.Join(original, file)
		}
		for _, file := range home.InHome {
			p.Copies[filepath.Join(name, file)] = filepath.Join(p.env.dir(home.Variable, p.home), file)
		}
		for _, file := range home.Logins {
			p.Logins[filepath.Join(name, file)] = filepath.Join(original, file)
		}
		if err := p.keepThreads(home, name); err != nil {
			return err
		}
		p.env[home.Variable] = p.inScratch(name, Write)
	}
	return nil
}

// homeName names a CLI's directory within the scratch directory.
func homeName(index int) string { return "home-" + strconv.Itoa(index) }

// ForPerson lets a CLI that a person starts save their answers, such as that they trust the folder, until it ends.
func (c *Confinement) ForPerson(kind run.Kind) {
	for i, home := range agent.For(kind).Confinement.Homes {
		for _, file := range home.CopiesByHand {
			name := filepath.Join(homeName(i), file)
			if original, linked := c.Links[name]; linked {
				c.Copies[name] = original
				delete(c.Links, name)
			}
		}
	}
}

// keepThreads links a new home's threads to directories that outlast the run. Only those are opened to the run, so it cannot replace them.
func (p *planner) keepThreads(home agent.Home, name string) error {
	for _, dir := range home.Threads {
		kept := filepath.Join(p.Threads, home.Variable, dir)
		if err := os.MkdirAll(kept, 0o700); err != nil {
			return err
		}
		p.Links[filepath.Join(name, dir)] = kept
		p.open(Write, kept)
	}
	if home.ThreadDatabase == "" {
		return nil
	}
	// SQLite follows the link, and keeps its journal beside the target.
	kept := filepath.Join(p.Threads, home.Variable, "database")
	p.Links[filepath.Join(name, home.ThreadDatabase)] = filepath.Join(kept, filepath.Base(home.ThreadDatabase))
	p.open(Write, kept)
	return os.MkdirAll(kept, 0o700)
}
