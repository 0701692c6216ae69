package runner

import (
	"bufio"
	"encoding/gob"
	"io"
	"net/rpc"
	"strings"
	"sync"

	"agentsctl/domain/fault"
	"agentsctl/transport/failpoint"
)

// serveCalls is rpc.Server.ServeConn with three differences. A panic fails only its own call. Every reply is masked. And serveCalls
// returns as soon as its input ends, whereas ServeConn would wait for every Await.
func serveCalls(server *rpc.Server, in io.Reader, out io.Writer, hide Hider) {
	_ = server.RegisterName(piecesName, &Pieces{server: server, hide: hide, held: map[uint64]*heldMessage{}}) // The name is free, and the type suits.
	requests, answers := gob.NewDecoder(in), answersTo(bufio.NewWriter(out))
	for {
		call, err := nextCall(requests, answers, hide)
		if err != nil {
			return
		}
		go call.serve(server)
		<-call.bodyRead
	}
}

// answers is the stream to the controller, which all calls share.
type answers struct {
	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

func answersTo(buffer *bufio.Writer) *answers {
	return &answers{buffer: buffer, encoder: gob.NewEncoder(buffer)}
}

// faultReply can be decoded as any Reply, because gob matches fields by name.
type faultReply struct{ Fault *fault.Error }

// callCodec is the rpc.ServerCodec of one call, whose header has been read.
type callCodec struct {
	header   rpc.Request
	requests *gob.Decoder
	// bodyRead is closed when the next call may be read.
	bodyRead chan struct{}
	answers  *answers
	hide     Hider
}

func nextCall(requests *gob.Decoder, answers *answers, hide Hider) (*callCodec, error) {
	call := &callCodec{requests: requests, answers: answers, hide: hide, bodyRead: make(chan struct{})}
	return call, requests.Decode(&call.header)
}

// serve ignores errors: ServeRequest has answered a bad request, and a broken link ends the runner.
func (c *callCodec) serve(server *rpc.Server) {
	if crash := catchPanic(func() { _ = server.ServeRequest(c) }); crash != nil {
		_ = c.WriteResponse(&rpc.Response{ServiceMethod: c.header.ServiceMethod, Seq: c.header.Seq}, faultReply{c.hide.Fault(crash)})
	}
}

func (c *callCodec) ReadRequestHeader(header *rpc.Request) error {
	*header = c.header
	return nil
}

func (c *callCodec) ReadRequestBody(body any) error {
	// The failpoint runs last, so that a call that is paused there does not block other calls.
	defer failpoint.Reach("runner-" + strings.TrimPrefix(c.header.ServiceMethod, serviceName+"."))
	defer close(c.bodyRead)
	return c.requests.Decode(body)
}

func (c *callCodec) WriteResponse(header *rpc.Response, body any) error {
	if reply, ok := body.(maskable); ok {
		reply.mask(c.hide)
	}
	c.answers.mu.Lock()
	defer c.answers.mu.Unlock()
	err := c.answers.encoder.Encode(header)
	if err != nil {
		return err
	}
	// A header must be followed by a body, so a body that cannot be encoded is replaced by the encoding error.
	if crash := catchPanic(func() { err = c.answers.encoder.Encode(body) }); crash != nil {
		err = crash
	}
	if err != nil {
		if err := c.answers.encoder.Encode(faultReply{fault.From(err)}); err != nil {
			return err
		}
	}
	return c.answers.buffer.Flush()
}

func (*callCodec) Close() error { return nil }
