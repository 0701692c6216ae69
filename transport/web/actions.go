package web

import (
	"net/http"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/config"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

// Verb is what a button does. It is also its label.
type Verb string

// The verbs.
const (
	Start    Verb = "Start"
	Resume   Verb = "Resume"
	Pause    Verb = "Pause"
	Cancel   Verb = "Cancel"
	RollBack Verb = "Roll back"
	Apply    Verb = "Apply"
	Verify   Verb = "Run the check"
	Branch   Verb = "Make a branch"
	Pull     Verb = "Open a pull request"
	Say      Verb = "Follow up"
	Answer   Verb = "Answer"
	Approve  Verb = "Approve"
	Reject   Verb = "Reject"
)

// Action is a press of a button, for a plan or an issue.
type Action struct {
	Verb       Verb
	ID         string
	Checkpoint string
	Reply      plan.Reply
	// Agreed says that a person has read the question, and said yes.
	Agreed bool
}

type button struct {
	Verb           Verb
	ID, Checkpoint string
	// Asks labels the field in which a person types, if the action takes a text.
	Asks string
	// AskedAt identifies the question that the page shows.
	AskedAt string
}

// replyButtons returns the buttons that give a plan what it waits for.
func replyButtons(p api.Plan) []button {
	asked := p.AskedAt.Format(time.RFC3339Nano)
	switch p.Needs {
	case plan.NeedsAnswer:
		return []button{{Verb: Answer, ID: p.ID, Asks: "Your answer", AskedAt: asked}}
	case plan.NeedsApproval:
		return []button{{Verb: Approve, ID: p.ID, Asks: "A remark, if any", AskedAt: asked}, {Verb: Reject, ID: p.ID, Asks: "Your reason", AskedAt: asked}}
	}
	return nil
}

// buttonsFor returns the buttons for the actions that a plan is likely to allow. The controller has the final say.
func buttonsFor(p api.Plan) (buttons []button) {
	offer := func(verb Verb, when bool) {
		if when {
			buttons = append(buttons, button{Verb: verb, ID: p.ID})
		}
	}
	next := p.LastCompletedStep + 1
	unstarted := p.Phase == plan.Action && p.State == plan.Queued || p.Phase == plan.Strategize && p.State == plan.Complete
	stopped := !unstarted && (p.State == plan.Queued || p.State == plan.Errored || p.Interrupted)
	ran := p.State != plan.Processing && (stopped || p.State == plan.Complete) && next == p.TotalSteps && p.TotalSteps > 0
	buttons = replyButtons(p)
	hasAgent := slices.ContainsFunc(p.Steps, func(step api.Step) bool { return step.Kind == plan.PromptStep })
	if hasAgent && p.Phase == plan.Execute && p.Needs != plan.NeedsAnswer && (stopped || p.State == plan.Processing || p.State == plan.Complete) {
		buttons = append(buttons, button{Verb: Say, ID: p.ID, Asks: "Your message"})
	}
	offer(Start, unstarted)
	offer(Resume, stopped && p.Needs == "" || p.Paused && p.Moving())
	offer(Verify, p.State == plan.Errored && next < len(p.Steps) && p.Steps[next].FailedVerify)
	offer(Apply, ran && p.Source != "")
	offer(Branch, ran && p.Source != "" && config.SourceAt(p.Source).URL == "")
	offer(Pull, (ran && p.Source != "" || p.Applied != nil && p.Applied.Commit != "") && p.PullRequest == nil)
	offer(Pause, p.Moving() && !p.Paused && p.State == plan.Processing)
	offer(Cancel, unstarted || stopped || p.State == plan.Processing || ran && p.Source != "")
	return buttons
}

// answer is the reply to an action. Both fields are empty if the action was carried out.
type answer struct {
	Question string `json:"question"`
	Error    string `json:"error"`
}

func (d *dashboard) serveAction(w http.ResponseWriter, r *http.Request) {
	asked, _ := time.Parse(time.RFC3339Nano, r.PostFormValue("asked")) // Only a reply to a question has it.
	action := Action{
		Verb: Verb(r.PostFormValue("verb")), ID: r.PostFormValue("id"), Checkpoint: r.PostFormValue("checkpoint"),
		Reply: plan.Reply{Text: r.PostFormValue("text"), AskedAt: asked}, Agreed: r.PostFormValue("agreed") == "yes",
	}
	question, err := d.commands.Perform(r.Context(), action)
	reply := answer{Question: question}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		reply = answer{Error: explain(err)}
	}
	_ = json.NewEncoder(w).Encode(reply) // An error only means that the browser has gone.
}
