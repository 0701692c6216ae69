package web

import (
	"net/http"

	json "github.com/go-json-experiment/json/v1"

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
)

// Action is a press of a button, for a plan or an issue.
type Action struct {
	Verb       Verb
	ID         string
	Checkpoint string
	// Agreed says that a person has read the question, and said yes.
	Agreed bool
}

type button struct {
	Verb           Verb
	ID, Checkpoint string
}

// buttonsFor returns the buttons for the actions that a plan is likely to allow. The controller has the final say.
func buttonsFor(p api.Plan) (buttons []button) {
	offer := func(verb Verb, when bool) {
		if when {
			buttons = append(buttons, button{Verb: verb, ID: p.ID})
		}
	}
	unstarted := p.Phase == plan.Action && p.State == plan.Queued || p.Phase == plan.Strategize && p.State == plan.Complete
	stopped := !unstarted && (p.State == plan.Queued || p.State == plan.Errored || p.Interrupted)
	ran := p.State != plan.Processing && (stopped || p.State == plan.Complete) && p.LastCompletedStep+1 == p.TotalSteps && p.TotalSteps > 0
	offer(Start, unstarted)
	offer(Resume, stopped || p.Paused && p.Moving())
	offer(Apply, ran && p.Source != "")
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
	action := Action{Verb(r.PostFormValue("verb")), r.PostFormValue("id"), r.PostFormValue("checkpoint"), r.PostFormValue("agreed") == "yes"}
	question, err := d.commands.Perform(r.Context(), action)
	reply := answer{Question: question}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		reply = answer{Error: explain(err)}
	}
	_ = json.NewEncoder(w).Encode(reply) // An error only means that the browser has gone.
}
