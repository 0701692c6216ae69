package actors_test

import (
	"testing"

	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func TestARequestAboutAContainerThatComesAgainDoesNothingMore(t *testing.T) {
	r := newRig(t)
	engine := r.FakeEngine()
	file := r.configFile("")
	file.File.Data = []byte("tick: 50ms\nterminals:\n  local:\n" + engine.Settings())
	call(r, r.ApplyConfig, file)
	engine.Devcontainer("api")
	call(r, r.AddResource, api.AddResource{Name: "local/api", Type: container.Devcontainer, Location: r.Path("api")})
	r.untilPlanIs(r.run("container: local/api\nsteps: [{run: 'true'}]"), plan.Complete)
	state := func() container.State { return call(r, r.ShowResource, api.Ref{ID: "local/api"}).State }
	r.Until("the plan has let go of its container", func() bool { return state() == container.Stopped })

	rebuild := api.ResourceAction{Intent: newRequest("local/api"), Verb: container.Rebuild}
	stop := api.ResourceAction{Intent: newRequest("local/api"), Verb: container.Stop}
	for range 2 {
		finish(r, r.ManageResource, rebuild)
		finish(r, r.ManageResource, stop)
		equal(t, "its state", state(), container.Stopped)
		equal(t, "starts of the container", engine.Ups(), 2)
	}
}

func TestARemovalIsKnownAgainOnlyByItsReceipt(t *testing.T) {
	r := newRig(t)
	add := api.AddResource{Name: "local/api", Type: container.Devcontainer, Location: r.Path("api")}
	remove := api.ResourceAction{Intent: newRequest(add.Name), Verb: container.Remove}
	_, err := r.ManageResource(t.Context(), remove)
	equal(t, "what never was is not found", fault.Is(err, fault.NotFound), true)

	call(r, r.AddResource, add)
	for range 2 {
		finish(r, r.ManageResource, remove)
	}

	forget := api.ResourceAction{Intent: newRequest(add.Name), Verb: container.Remove, RecordsOnly: true}
	for _, left := range []int{0, 1} {
		call(r, r.AddResource, add)
		finish(r, r.ManageResource, forget)
		equal(t, "resources", len(call(r, r.ListResources, api.ListResources{})), left)
	}
}
