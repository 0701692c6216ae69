package issue

// PullState is where a pull request stands.
type PullState string

// The states. Closed is without a merge.
const (
	PullOpen   PullState = "open"
	PullMerged PullState = "merged"
	PullClosed PullState = "closed"
)

// PullRequest is one as its forge showed it.
type PullRequest struct {
	Number int       `json:"number"`
	URL    string    `json:"url"`
	State  PullState `json:"state"`
}

// Proposal asks for a branch that has been pushed to have a pull request.
type Proposal struct {
	Branch string
	// Number is that of the one which was open when last seen; zero if there is none.
	Number int
	// Key lets a second try find the pull request of the first, whatever has become of it.
	Key string
	// Title is text, and Body holds paragraphs of Markdown. Anyone may have written either.
	Title string
	Body  []string
}

// Inspection is a pull request with what stands against it. One that is not open has nothing.
type Inspection struct {
	PullRequest
	// Head is the commit that Failed is about.
	Head     string
	Failed   []Check
	Requests []ChangeRequest
}

// Check is a commit status or a check run.
type Check struct{ Name, Detail, URL string }

// ChangeRequest is a review that asks for changes, and has been neither dismissed nor followed by its author's approval.
type ChangeRequest struct {
	ID, Author string
	// Trusted is about the author.
	Trusted bool
	Body    string
	// Remarks are the author's own, on lines of the diff.
	Remarks []Remark
}

// Remark is about a line, or about a whole file if Line is zero.
type Remark struct {
	Path string
	Line int
	Body string
}
