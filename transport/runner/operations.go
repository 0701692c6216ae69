package runner

import (
	"context"
	"encoding/gob"
	"fmt"
	"reflect"

	"agentsctl/domain/work"
	"agentsctl/transport/failpoint"
)

// operations has the method that performs each kind of operation.
var operations = tableOf(
	handle((*Service).prepare),
	handle((*Service).save),
	handle((*Service).prepareRollback),
	handle((*Service).restore),
	handle((*Service).prune),
	handle((*Service).writeDiff),
	handle((*Service).stage),
	handle((*Service).apply),
	handle((*Service).removeTemporaries),
	handle((*Service).push),
	handle((*Service).fetchBranch),
	handle((*Service).pushBranch),
	handle((*Service).noteFiles),
	handle((*Service).search),
	handle((*Service).stopRun),
	handle((*Service).reclaimSandbox),
	handle((*Service).noteIntervention),
	handle((*Service).forward),
	handle((*Service).delete),
)

// Call holds the arguments that are sent with every operation.
type Call struct {
	Abortable
	Env Environment
}

// Performance asks for an operation to be performed.
type Performance struct {
	Call
	Operation work.Operation
}

type handler struct {
	operation reflect.Type
	perform   func(*Service, Call, work.Operation) (work.Result, error)
}

// handle also registers the operation and its result with gob, which sends both as interface values.
func handle[O work.Returns[R], R work.Result](perform func(*Service, Call, O) (R, error)) handler {
	gob.Register(*new(O))
	gob.Register(*new(R))
	return handler{reflect.TypeFor[O](), func(s *Service, c Call, operation work.Operation) (work.Result, error) {
		return perform(s, c, operation.(O))
	}}
}

func tableOf(handlers ...handler) map[reflect.Type]handler {
	table := map[reflect.Type]handler{}
	for _, h := range handlers {
		table[h.operation] = h
	}
	return table
}

// Perform has the runner perform an operation on one of its workspaces.
func (c *Client) Perform(ctx context.Context, operation work.Operation, env Environment) (work.Result, error) {
	if _, known := operations[reflect.TypeOf(operation)]; !known {
		return nil, fmt.Errorf("internal error: no runner can perform %T", operation)
	}
	request := Performance{Call: Call{Env: env}, Operation: operation}
	defer c.abortIfEnded(ctx, request.name())
	return call[work.Result](ctx, c, "Perform", request)
}

// Perform implements Client.Perform.
func (s *Service) Perform(request Performance, reply *Reply[work.Result]) error {
	kind := reflect.TypeOf(request.Operation)
	failpoint.Reach("runner-" + kind.Name() + "-" + request.Operation.Target().Name)
	return reply.set(operations[kind].perform(s, request.Call, request.Operation))
}
