package testbed

// The accounts of every Tracker, as a config names them.
const (
	// Controller owns the token. It and the next four can write to the project.
	Controller = "controller"
	Maintainer = "maintainer"
	Reviewer   = "reviewer"
	Bot        = "build-bot"
	OtherBot   = "test-bot"
	// Outsider can open issues, edit its own and comment, and no more.
	Outsider = "outsider"
	// Stranger has an account and no access, so it cannot be assigned.
	Stranger = "stranger"
)

// Tracker is a project as people use it. It starts as a new one does, with no Review or Waiting and no
// state labels. States go by the names backlog, todo, in_progress, review, waiting and done.
// Unless a call says by whom, Maintainer makes it. Any that fails, fails the test.
type Tracker interface {
	// URL is the server's address, and Token the controller's.
	URL() string
	Token() string
	// Setting is the value of a project's `tracker`, on one line, for the server at url.
	Setting(url string) string

	// Create opens an issue in backlog, and returns its number. Text is what a person types into the
	// tracker's editor: Plane takes it as plain text, and the others store it as Markdown.
	Create(by, title, description string) int
	Edit(by string, number int, title, description string)
	Comment(by string, number int, text string)
	Move(number int, state string)
	// Assign replaces the assignees.
	Assign(number int, accounts ...string)
	// Label replaces the labels that are not a state or a priority, and creates any that are new.
	Label(number int, names ...string)
	// Prioritize takes urgent, high, medium or low.
	Prioritize(number int, priority string)
	Block(number, blocker int)
	Delete(number int)

	Item(number int) Item
}

// Item is an issue in a Tracker.
type Item struct {
	State     string
	Assignees []string
	// Comments are oldest first.
	Comments []Comment
}

// Comment is one on an Item.
type Comment struct {
	Author string
	// Source is what the tracker stores, HTML is what a browser is given, and Text is what a person reads there.
	Source, HTML, Text string
}
