package githubfake

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
)

const defaultBranch = "main"

// KeepCode gives a repository its branches: those of a bare git repository, which anyone may push to meanwhile.
func (s *Server) KeepCode(repo, dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repository(repo).dir = dir
}

func (r *repository) git(args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"--git-dir", r.dir, "-c", "user.name=GitHub", "-c", "user.email=noreply@example.test"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.Output()
	return strings.TrimSpace(string(output)), err
}

// withCode first takes note of what has been pushed, of which the server is not told.
func withCode(serve handler) handler {
	return func(c *call) reply {
		if err := c.readBranches(); err != nil {
			return failure(http.StatusInternalServerError, err.Error())
		}
		return serve(c)
	}
}

// readBranches moves the open pull requests along with their branches, and closes those whose branches are gone.
func (c *call) readBranches() error {
	if c.repo.dir == "" {
		return nil
	}
	refs, err := c.repo.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
	if err != nil {
		return err
	}
	c.repo.branches = map[string]string{}
	for line := range strings.SplitSeq(refs, "\n") {
		name, commit, _ := strings.Cut(line, " ")
		c.repo.branches[name] = commit
	}
	for _, i := range c.repo.pulls() {
		switch tip := c.repo.branches[i.pull.branch]; {
		case i.state() != "open" || i.pull.fromFork || tip == i.pull.head:
		case tip == "":
			i.closed, i.updated = c.server.now(), c.server.now()
		default:
			i.pull.head, i.updated = tip, c.server.now()
		}
	}
	return nil
}

type branchJSON struct {
	Name   string `json:"name"`
	Commit struct {
		SHA string `json:"sha"`
	} `json:"commit"`
}

func getBranch(c *call) reply {
	shown := branchJSON{Name: c.PathValue("branch")}
	shown.Commit.SHA = c.repo.branches[shown.Name]
	if shown.Commit.SHA == "" {
		return failure(http.StatusNotFound, "Branch not found")
	}
	return answer(http.StatusOK, shown)
}

func deleteBranch(c *call) reply {
	branch := c.PathValue("branch")
	if _, err := c.repo.git("update-ref", "-d", "refs/heads/"+branch); err != nil || c.repo.branches[branch] == "" {
		return failure(http.StatusUnprocessableEntity, "Reference does not exist")
	}
	return withCode(func(*call) reply { return reply{status: http.StatusNoContent} })(c)
}

// holds reports whether a branch has a commit.
func (r *repository) holds(branch, commit string) bool {
	_, err := r.git("merge-base", "--is-ancestor", commit, "refs/heads/"+branch)
	return err == nil
}

// merge fails on a conflict.
func (r *repository) merge(base, head, message string, squash bool) error {
	before := r.branches[base]
	tree, err := r.git("merge-tree", "--write-tree", before, head)
	if err != nil {
		return err
	}
	args := []string{"commit-tree", tree, "-m", message, "-p", before}
	if !squash {
		args = append(args, "-p", head)
	}
	commit, err := r.git(args...)
	if err == nil {
		_, err = r.git("update-ref", "refs/heads/"+base, commit, before)
	}
	return err
}
