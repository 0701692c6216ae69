package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	"agentsctl/transport/readable"
)

const contextVariable = "AGENTSCTL_CONTEXT"

// advisedCommand matches the first words of a command that is in backticks, follows a colon, or has an indented line of its own.
var advisedCommand = regexp.MustCompile("(?m)(?:`|: +|^ +)agentsctl (cluster [a-z]+|[a-z]+)")

// withoutContext are the commands that act on this machine, whatever the context.
var withoutContext = []string{"server", "init", "cluster init", "cluster recover"}

// contextFlag returns the flag that another command needs to reach the same controller as this one; empty if it needs none.
func (a *app) contextFlag() string {
	if a.context == os.Getenv(contextVariable) {
		return ""
	}
	return "--context=" + readable.Text(shellWord(a.context))
}

// reminder returns the line to print under a text whose advice would, as it stands, go to another controller; otherwise nothing.
// The advice itself is not rewritten, because a message also quotes users and agents, whose words must stay as they are.
func (a *app) reminder(text string) string {
	needsContext := func(found []string) bool { return !slices.Contains(withoutContext, found[1]) }
	if !a.running || a.contextFlag() == "" || !slices.ContainsFunc(advisedCommand.FindAllStringSubmatch(text, -1), needsContext) {
		return ""
	}
	return "note: for an agentsctl command above to reach the same controller, add " + a.contextFlag()
}

// remind prints the reminder for a text that has just been printed, if it needs one.
func (a *app) remind(text string) {
	if line := a.reminder(text); line != "" {
		fmt.Fprintln(a.stderr, line)
	}
}

// tell prints a message on stderr, after a label such as "warning:".
func (a *app) tell(label, message string) {
	fmt.Fprintln(a.stderr, label, readable.Text(message))
	a.remind(message)
}

// progressScreen returns the screen on which a command shows its progress.
func (a *app) progressScreen() *screen {
	s := newScreen(a.progress())
	s.footnote = a.reminder
	return s
}
