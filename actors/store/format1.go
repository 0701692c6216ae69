package store

import (
	_ "embed" // For format1JSON.
	"slices"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/work"
)

// While a cluster is upgraded, a node that knows only format 1 may lead next. It would ignore any
// field that format 2 has added, and drop the field when it rewrote the record. So until every node
// is upgraded, a transaction that sets such a field is refused. That holds for each new field
// without further work, unless the field is listed in mayBeDropped.

// format1JSON has a record of each table as format 1 had it, with every field set.
//
//go:embed format1.json
var format1JSON []byte

// mayBeDropped lists the new fields that nobody has asked for, and without which an owner
// merely behaves as it did in the previous release.
var mayBeDropped = []string{
	"command.strict", "command.confined_check", "command.allowance", "command.earlier",
	"run.result.metered", "finished-run.result.metered", "leftover.run.result.metered", "plan.try.leftover.result.metered",
	"run.result.remark", "finished-run.result.remark", "leftover.run.result.remark", "plan.try.leftover.result.remark",
	"resource.ignored", "resource.requests.text.in.ignored", "run.container.ignored", "finished-run.container.ignored",
	"leftover.run.container.ignored", "plan.try.leftover.container.ignored", "plan.proposal.container.ignored", "step.container.ignored",
	"retired-step.step.container.ignored", "bookmark.pending.container.ignored", "issue.history.container.ignored",
	"settings.strict", "settings.submodules", "settings.submodules_known", "plan.delivered.notes", "plan.delivered.merged", "plan.seed_times",
	"plan.threads.text.last_run", "step.after_run", "retired-step.step.after_run", "step.earlier", "bookmark.pending.earlier", "plan.try.same_thread",
	"plan.environment", "plan.resumed_at", "plan.wipe", "plan.by_hand", "plan.try.left", "plan.try.not_before", "plan.last_good.edit",
	"plan.try.failed_check", "command.failed_check", "step.failed_verify", "plan.proposal.failed_verify",
	"step.spec.on_failure", "retired-step.step.spec.on_failure", "bookmark.pending.spec.on_failure",
	"run.verifies", "finished-run.verifies", "leftover.run.verifies", "plan.try.leftover.verifies",
	"run.result.opening", "finished-run.result.opening", "leftover.run.result.opening", "plan.try.leftover.result.opening",
	"checkpoint.edit", "bookmark.good.edit", "step.edit_id", "retired-step.step.edit_id",
	"issue.updated_at", "issue.footing", "issue.landed", "issue.merged", "issue.refusal", "issue.offer.report", "issue.offer.withheld",
	"issue.ready.advice", "issue.workspaces.edited", "issue.workspaces.heritage.workspace", "issue.heir.heritage.workspace",
	"issue.errand.rewind", "issue.errand.expired", "request.owner", "request.progress",
}

// anyKey stands in a sample record for each key of a map.
const anyKey = "text"

// shape is a JSON value, reduced to its keys. A list has the shape of all its elements together.
type shape map[string]shape

func shapeOf(value json.RawMessage) shape {
	s := shape{}
	s.add(value)
	return s
}

func (s shape) add(value json.RawMessage) {
	var list []json.RawMessage
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		for _, element := range list {
			s.add(element)
		}
	} else if json.Unmarshal(value, &fields) == nil {
		for name, field := range fields {
			if s[name] == nil {
				s[name] = shape{}
			}
			s[name].add(field)
		}
	}
}

// beyond returns the path of each key that a known shape lacks. A value that has no keys there is not looked into.
func (s shape) beyond(known shape, path string) (paths []string) {
	if len(known) == 0 {
		return nil
	}
	for name, field := range s {
		knownField, found := known[name]
		if len(known) == 1 && known[anyKey] != nil {
			knownField, found = known[anyKey], true
		}
		if found {
			paths = append(paths, field.beyond(knownField, path+"."+name)...)
		} else {
			paths = append(paths, path+"."+name)
		}
	}
	return paths
}

var format1 = sync.OnceValue(func() shape { return shapeOf(format1JSON) })

// checkFormat1 returns why a transaction has to wait for the end of the upgrade; nil if it need not.
func checkFormat1(tx *cluster.Tx) error {
	for table, known := range format1() {
		for record := range (cluster.Table[json.RawMessage]{Name: table}).Written(tx) {
			added := slices.DeleteFunc(shapeOf(record).beyond(known, table), func(path string) bool { return slices.Contains(mayBeDropped, path) })
			if len(added) > 0 {
				path := slices.Min(added)
				return fault.Refusal("upgrading", "`%s` cannot be used until every node of the cluster is upgraded, because a node of the previous "+
					"release would ignore it; `agentsctl cluster status` shows each node's format", path[strings.LastIndexByte(path, '.')+1:])
			}
		}
	}
	return nil
}

// format1Receipts is where format 1 keeps the progress of requests.
var format1Receipts = cluster.Table[work.Request]{Name: "errand"} // owner, request

// putFormat1Receipt lets a leader of the previous release recognise a copy of the request too.
func putFormat1Receipt(tx *cluster.Tx, owner string, progress work.Request) {
	progress.By = ""
	progress.Rewind = checkpoint.Rewind{}
	progress.Expired = false
	format1Receipts.Put(tx, ID(owner, progress.ID), progress)
}

// format1Issue also has the tree of a rollback where format 1 keeps it.
type format1Issue struct {
	issue.Issue
	Request format1Request `json:"errand,omitzero"`
}

type format1Request struct {
	work.Request
	Tree string `json:"tree,omitempty"`
}

// putIssueRecord stores an issue so that, during an upgrade, a leader of the previous release can finish its rollback.
func (s Store) putIssueRecord(tx *cluster.Tx, key string, i issue.Issue) {
	if !s.Upgrading() {
		Issues.Put(tx, key, i)
		return
	}
	cluster.Table[format1Issue](Issues).Put(tx, key, format1Issue{i, format1Request{i.Request, i.Request.Rewind.Tree}})
}
