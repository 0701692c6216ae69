package issue

// PullState is where a pull request stands.
type PullState string

// The states. Closed is without a merge.
const (
	PullOpen   PullState = "open"
	PullMerged PullState = "merged"
	PullClosed PullState = "closed"
)

// PullRequest is a pull request as its forge showed it.
type PullRequest struct {
	Number int       `json:"number"`
	URL    string    `json:"url"`
	State  PullState `json:"state"`
}

// Proposal asks for a branch that has been pushed to have a pull request.
type Proposal struct {
	Branch string
	// Number is the pull request that was open when last seen; zero if there is none.
	Number int
	// Key lets a retry find the pull request that an earlier try opened, whatever its state is by now.
	Key string
	// Title is text, and Body holds paragraphs of Markdown. Anyone may have written either.
	Title string
	Body  []string
}

// Inspection is a pull request with its failed checks and change requests. These are empty unless the pull request is open.
type Inspection struct {
	PullRequest
	// Head is the commit on which the checks in Failed ran.
	Head     string
	Failed   []Check
	Requests []ChangeRequest
}

// Check is a commit status or a check run.
type Check struct{ Name, Detail, URL string }

// ChangeRequest is a review that asks for changes, and has been neither dismissed nor followed by its author's approval.
type ChangeRequest struct {
	ID, Author string
	// Trusted says that the author is trusted.
	Trusted bool
	Body    string
	// Remarks are the same author's comments on lines of the diff.
	Remarks []Remark
}

// Remark is a review comment on a line, or on a whole file if Line is zero.
type Remark struct {
	Path string
	Line int
	Body string
}
