package githubfake

import (
	"net/http"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

type status struct {
	ID          int64  `json:"id"`
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
	commit      string
}

// CheckRun is one that an app reports.
type CheckRun struct {
	// Suite is one run of one workflow. Within it, a check run replaces an earlier one of the same name.
	Suite int64
	// Conclusion is empty while it runs.
	Commit, Name, Conclusion string
	Title, Summary           string
}

type checkRunJSON struct {
	ID         int64   `json:"id"`
	Commit     string  `json:"head_sha"`
	Name       string  `json:"name"`
	Status     string  `json:"status"`
	Conclusion *string `json:"conclusion"`
	HTMLURL    string  `json:"html_url"`
	Output     struct {
		Title   *string `json:"title"`
		Summary *string `json:"summary"`
	} `json:"output"`
	Suite struct {
		ID int64 `json:"id"`
	} `json:"check_suite"`
}

// AddCheckRun adds one, which only an app can do through the API.
func (s *Server) AddCheckRun(repo string, run CheckRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := checkRunJSON{ID: s.newID(), Commit: run.Commit, Name: run.Name, Status: "completed", Conclusion: nullIfZero(run.Conclusion)}
	if run.Conclusion == "" {
		shown.Status = "in_progress"
	}
	shown.HTMLURL, shown.Suite.ID = "https://ci.example.test/"+run.Name, run.Suite
	shown.Output.Title, shown.Output.Summary = nullIfZero(run.Title), nullIfZero(run.Summary)
	r := s.repository(repo)
	r.checkRuns = slices.Insert(where(r.checkRuns, func(old checkRunJSON) bool {
		return old.Commit != run.Commit || old.Name != run.Name || old.Suite.ID != run.Suite
	}), 0, shown)
}

// createStatus keeps only the latest of each context, since no list here shows any other.
func createStatus(c *call) reply {
	return withBody(c, func(s status) reply {
		if !slices.Contains([]string{"pending", "success", "failure", "error"}, s.State) {
			return invalid(fieldError{Resource: "Status", Field: "state", Code: "custom", Message: "state is not included in the list"})
		}
		s.ID, s.commit = c.server.newID(), c.PathValue("commit")
		c.repo.statuses = append(where(c.repo.statuses, func(old status) bool {
			return old.commit != s.commit || !strings.EqualFold(old.Context, s.Context)
		}), s)
		return answer(http.StatusCreated, s)
	})
}

func getCombinedStatus(c *call) reply {
	commit := c.PathValue("commit")
	statuses := where(c.repo.statuses, func(s status) bool { return s.commit == commit })
	state := "success"
	switch {
	case slices.ContainsFunc(statuses, func(s status) bool { return s.State == "failure" || s.State == "error" }):
		state = "failure"
	case len(statuses) == 0 || slices.ContainsFunc(statuses, func(s status) bool { return s.State == "pending" }):
		state = "pending"
	}
	return answer(http.StatusOK, struct {
		State    string          `json:"state"`
		SHA      string          `json:"sha"`
		Total    int             `json:"total_count"`
		Statuses json.RawMessage `json:"statuses"`
	}{state, commit, len(statuses), numberedPage(c, statuses).body})
}

func listCheckRuns(c *call) reply {
	runs := where(c.repo.checkRuns, func(run checkRunJSON) bool { return run.Commit == c.PathValue("commit") })
	return answer(http.StatusOK, struct {
		Total int             `json:"total_count"`
		Runs  json.RawMessage `json:"check_runs"`
	}{len(runs), numberedPage(c, runs).body})
}
