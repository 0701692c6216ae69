package runner

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"net/rpc"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"agentsctl/domain/fault"
)

// All calls share one stream, and a message that is being sent holds up those behind it. So a call whose request or reply may be
// large travels in pieces, each a small call of its own, and a pacer keeps few of them in flight. Other calls then pass between the
// pieces. A call that turns out to be small still takes one round trip.

const piecesName = "Pieces"

// Piece is a part of a call's request or of its reply.
type Piece struct {
	// Call is unique in a session. Size is the length of the whole request or reply.
	Call         uint64
	Offset, Size int
	Data         []byte
	// Limit is how much of the reply the caller wants in return.
	Limit int
}

// callInPieces is call for a request or a reply that may be large.
func callInPieces[Result, Request any](ctx context.Context, c *Client, method string, request Request) (Result, error) {
	return callInPiecesWithin[Result](ctx, c, method, request, 0)
}

// callInPiecesWithin gives the runner a limited time to answer, which begins once the request has arrived. Zero is no limit.
func callInPiecesWithin[Result, Request any](ctx context.Context, c *Client, method string, request Request, limit time.Duration) (none Result, err error) {
	var encoded bytes.Buffer
	encoder := gob.NewEncoder(&encoded)
	if err := errors.Join(encoder.Encode(rpc.Request{ServiceMethod: serviceName + "." + method}), encoder.Encode(request)); err != nil {
		return none, err
	}
	answer, err := c.exchange(ctx, encoded.Bytes(), limit)
	if err != nil {
		return none, err
	}
	var header rpc.Response
	var reply Reply[Result]
	decoder := gob.NewDecoder(bytes.NewReader(answer))
	if err := decoder.Decode(&header); err != nil || header.Error != "" {
		return none, errors.Join(err, rpc.ServerError(header.Error))
	}
	if err := decoder.Decode(&reply); err != nil {
		return none, err
	}
	return reply.result()
}

// exchange sends an encoded request, and returns the encoded reply.
func (c *Client) exchange(ctx context.Context, request []byte, limit time.Duration) ([]byte, error) {
	last := Piece{Call: c.calls.Add(1), Size: len(request), Data: request}
	if len(request) > c.sending.pieceSize() {
		err := c.sending.each(ctx, 0, len(request), func(ctx context.Context, from, to int) error {
			_, err := invoke[bool](ctx, c, piecesName+".Put", Piece{Call: last.Call, Offset: from, Size: len(request), Data: request[from:to]})
			return err
		})
		if err != nil {
			return nil, c.orUnanswered(ctx, err)
		}
		last.Data = nil
	}
	last.Limit = c.receiving.pieceSize()
	waiting, cancel := within(ctx, limit)
	defer cancel()
	first, err := invoke[Piece](waiting, c, piecesName+".Serve", last)
	if err != nil || len(first.Data) == first.Size {
		return first.Data, err
	}
	reply := append(make([]byte, 0, first.Size), first.Data...)[:first.Size]
	err = c.receiving.each(ctx, len(first.Data), first.Size, func(ctx context.Context, from, to int) error {
		data, err := invoke[[]byte](ctx, c, piecesName+".Get", Piece{Call: last.Call, Offset: from, Limit: to - from})
		copy(reply[from:to], data)
		return err
	})
	return reply, c.orUnanswered(ctx, err)
}

// orUnanswered gives a call that was given up between two pieces the same error as any other that was given up.
func (c *Client) orUnanswered(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return c.unanswered("no answer from the runner", context.Cause(ctx))
	}
	return err
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, limit)
}

// each calls move for the pieces of a range of bytes, as fast as the pacer allows.
func (p *pacer) each(ctx context.Context, from, end int, move func(ctx context.Context, from, to int) error) error {
	moves, moving := errgroup.WithContext(ctx)
	for from < end {
		size, arrived, err := p.admit(moving, end-from)
		if err != nil {
			break
		}
		start := from
		moves.Go(func() error {
			defer arrived()
			return move(moving, start, start+size)
		})
		from += size
	}
	if err := moves.Wait(); err != nil || from == end {
		return err
	}
	return context.Cause(ctx)
}

// Pieces holds the runner's side of the calls that travel in pieces.
type Pieces struct {
	server *rpc.Server
	hide   Hider

	mu sync.Mutex
	// held has the requests that are arriving, and the replies that are being fetched.
	held map[uint64]*heldMessage
}

type heldMessage struct {
	data []byte
	// moved counts the bytes that have arrived, or that have been fetched.
	moved  int
	expiry *time.Timer
}

// piecePatience is how long a message waits for its next piece. Its caller may have given up.
const piecePatience = 10 * time.Minute

var errPieceLost = fault.New(fault.Unreachable, "the runner has dropped a call whose pieces came too slowly")

// hold is called with the lock held, as is drop.
func (p *Pieces) hold(call uint64, data []byte) *heldMessage {
	message := &heldMessage{data: data, expiry: time.AfterFunc(piecePatience, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.drop(call)
	})}
	p.held[call] = message
	return message
}

func (p *Pieces) drop(call uint64) *heldMessage {
	message := p.held[call]
	if message != nil {
		message.expiry.Stop()
		delete(p.held, call)
	}
	return message
}

// Put takes a piece of a request.
func (p *Pieces) Put(piece Piece, reply *Reply[bool]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	request := p.held[piece.Call]
	if request == nil {
		request = p.hold(piece.Call, make([]byte, piece.Size))
	}
	request.expiry.Reset(piecePatience)
	request.moved += copy(request.data[piece.Offset:], piece.Data)
	return reply.set(true, nil)
}

// Serve serves a request, which is either in its argument or has been Put. It answers with the first piece of the reply.
func (p *Pieces) Serve(last Piece, reply *Reply[Piece]) error {
	request := last.Data
	p.mu.Lock()
	if put := p.drop(last.Call); put != nil {
		request = put.data[:put.moved]
	}
	p.mu.Unlock()
	if len(request) != last.Size {
		return reply.set(Piece{}, errPieceLost)
	}
	var encoded bytes.Buffer
	call, err := nextCall(gob.NewDecoder(bytes.NewReader(request)), answersTo(bufio.NewWriter(&encoded)), p.hide)
	if err != nil {
		return reply.set(Piece{}, err)
	}
	call.serve(p.server)
	whole := encoded.Bytes()
	if len(whole) > last.Limit {
		p.mu.Lock()
		p.hold(last.Call, whole).moved = last.Limit
		p.mu.Unlock()
	}
	return reply.set(Piece{Size: len(whole), Data: whole[:min(len(whole), last.Limit)]}, nil)
}

// Get answers with a further piece of a reply.
func (p *Pieces) Get(wanted Piece, reply *Reply[[]byte]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	whole := p.held[wanted.Call]
	if whole == nil {
		return reply.set(nil, errPieceLost)
	}
	whole.expiry.Reset(piecePatience)
	whole.moved += wanted.Limit
	if whole.moved == len(whole.data) {
		p.drop(wanted.Call)
	}
	return reply.set(whole.data[wanted.Offset:wanted.Offset+wanted.Limit], nil)
}
