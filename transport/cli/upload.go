package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/localsource"
)

// planTerminal reaches a plan's terminal through the controller.
type planTerminal struct {
	*app
	plan api.Ref
	// waiting, if it is set, is called with the reason whenever the terminal is down, and the request is then retried.
	waiting func(reason string)
}

func ask[Request, Reply any](ctx context.Context, t planTerminal, route api.Route[Request, Reply], request Request) (Reply, error) {
	for {
		reply, err := call(ctx, t.app, route, request)
		if t.waiting == nil || !fault.Is(err, fault.Unreachable) {
			return reply, err
		}
		t.waiting(err.Error())
		if err := sleep(ctx, refresh); err != nil {
			return reply, err
		}
	}
}

func (t planTerminal) Lacks(ctx context.Context, trees []string) (checkpoint.Wanted, error) {
	return ask(ctx, t, api.ListLacking, api.Lacks{Ref: t.plan, Trees: trees})
}

func (t planTerminal) Take(ctx context.Context, objects []byte) error {
	_, err := ask(ctx, t, api.TakeObjects, api.ObjectBatch{Ref: t.plan, Attachment: api.Attachment{Bytes: objects}})
	return err
}

func (t planTerminal) Supply(ctx context.Context, list []byte) ([]byte, error) {
	supplied, err := ask(ctx, t, api.SupplyObjects, api.Wants{Ref: t.plan, List: list})
	return supplied.Objects, err
}

func directory(path string, terminal planTerminal) (localsource.Directory, error) {
	home, err := api.FindHome()
	waiting := func(what string) { fmt.Fprintln(terminal.stderr, "waiting:", what) }
	return localsource.Directory{Path: path, Home: string(home), Env: os.Environ(), Terminal: terminal, Waiting: waiting}, err
}

// upload sends a plan's source to its terminal. It returns the tree of the files, and the tree of their modification times.
func (a *app) upload(ctx context.Context, ref api.Ref) (tree, times string, err error) {
	p, err := call(ctx, a, api.ShowPlan, ref)
	if err != nil {
		return "", "", err
	}
	screen, began := newScreen(a.progress()), time.Now()
	defer screen.show("", time.Time{})
	var mu sync.Mutex
	told := ""
	source, err := directory(p.Source, planTerminal{a, api.Ref{ID: p.ID}, func(reason string) {
		mu.Lock()
		defer mu.Unlock()
		if reason != told {
			told = reason
			screen.print(yellow, "waiting: "+reason)
		}
	}})
	if err != nil {
		return "", "", err
	}
	current, err := call(ctx, a, api.ShowConfig, api.None{})
	if err != nil {
		return "", "", err
	}
	source.Credentials = current.CredentialFiles()
	if p.Forge.TokenFile != "" {
		source.Credentials = append(source.Credentials, p.Forge.TokenFile)
	}
	screen.show("reading "+p.Source, began)
	sent, err := source.Upload(ctx, p.Copy, func(sent localsource.Sent) {
		screen.update(fmt.Sprintf("uploading %s %s of %s", bar(sent.Present, sent.Bytes), size(sent.Present), size(sent.Bytes)))
	})
	if again := "\nTo go on from there: agentsctl plan start " + p.ID; ctx.Err() != nil {
		return "", "", interrupted{errors.New("the upload was interrupted" + again)}
	} else if err != nil {
		return "", "", fmt.Errorf("the upload failed: %w%s", err, again)
	}
	screen.print(dim, fmt.Sprintf("uploaded %s to %s: %s, %s; %s had to be sent", p.Source, p.Terminal, plan.Count(int(sent.Files), "file"), size(sent.Bytes), size(sent.Transferred)))
	for _, notice := range record.DescribeOmissions(sent.Omitted) {
		screen.print(yellow, notice)
	}
	return sent.Tree, sent.Times, nil
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func bar(done, all int64) string {
	const width = 24
	filled := int(width * float64(done) / float64(max(all, 1)))
	return "[" + strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + "]"
}
