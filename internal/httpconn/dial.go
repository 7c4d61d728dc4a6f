package httpconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
)

// maxDials bounds a pool's handshakes at once, so that a failover of many polls does not swamp the server.
const maxDials = 64

// DialError is a failure to connect, or one of TLS that will not pass.
type DialError struct{ Err error }

func (e DialError) Error() string { return e.Err.Error() }
func (e DialError) Unwrap() error { return e.Err }

// ErrNoRoom is wrapped by the error of a request whose new connection was refused, and that had no other to wait for.
var ErrNoRoom = errors.New("the server has too many connections from this address; see its limits.http_max_conns_per_client")

// Open returns a connection that the caller has to itself, whatever the limit. It must be discarded, or the pool closed.
func (p *Pool) Open(ctx context.Context, upgrades bool) (*Conn, error) {
	c, err := p.link.Connect(ctx, upgrades)
	if err != nil {
		return nil, err
	}
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	p.server.count[dialing]++
	if p.setRole(c, kept); p.conns == nil {
		p.closeConn(c, false)
		return nil, p.link.WhyTrouble()
	}
	p.conns[c], p.multiplexes = struct{}{}, c.multiplexed || upgrades && p.multiplexes
	return c, nil
}

func (p *Pool) takeOwn(ctx context.Context, need Need) (*Trip, error) {
	ctx, cancel := context.WithDeadlineCause(ctx, need.Until, route.ErrOverdue)
	defer cancel()
	c, err := p.Open(ctx, true)
	if err != nil {
		return nil, err
	}
	return &Trip{pool: p, conn: c}, nil
}

// Warm begins to open a connection for the first request.
func (p *Pool) Warm(ctx context.Context) {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.conns != nil && s.roomUnderMaxConns() > 1 {
		p.startDial(ctx, nil)
	}
}

func (p *Pool) mayLook(now time.Time) bool { return p.server.mayLook(now) && !now.Before(p.lookAfter) }

func (p *Pool) startDials(now time.Time) {
	first := p.work
	if len(first) == 0 {
		first = p.polls
	}
	if ctx := first[0].ctx; first[0].Writes { // any idle ones have been so for too long
		for n := min(len(p.work), maxDials) - p.dialing; n > 0 && len(p.idle) > 0; n-- {
			c := p.idle[len(p.idle)-1]
			p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
			p.startDial(ctx, c)
		}
	}
	for range min(p.dialsWanted(now), maxDials) - p.dialing {
		p.startDial(first[0].ctx, nil)
	}
	if s := p.server; now.Before(s.restEnd) {
		s.wakeBy(s.restEnd, now)
	}
}

// dialsWanted includes those under way.
func (p *Pool) dialsWanted(now time.Time) int {
	s := p.server
	urgent, reads := p.waiting[Urgent], p.waiting[PollsRead]
	room, most := s.room(now)+p.dialing, s.roomUnderMaxConns()+p.dialing
	if p.multiplexes {
		return min(1, max(min(most, max(room, 1-len(p.shared))), urgent))
	}
	work := min(len(p.work)-urgent-reads, max(room, fewWorking-p.working))
	fewReads := min(reads, max(fewWorking-p.working-work, 0))
	work += fewReads
	needPlaces := len(p.polls) + reads - fewReads
	polls := min(needPlaces, max(s.freePlaces(now), 0))
	if now.Before(s.restEnd) {
		work, polls = min(work, max(1-p.working, 0)), 0
	} else if needPlaces > polls && p.mayLook(now) {
		p.lookedAt, polls = now, needPlaces+spares-len(p.idle)
		if s.knowsLimit(now) {
			polls = min(polls, room+spares-work)
		}
	}
	return urgent + max(min(work+max(polls, 0), most), 0)
}

// startDial opens a connection, or with c only pings one. Of ctx it takes the values.
func (p *Pool) startDial(ctx context.Context, c *Conn) {
	s := p.server
	if p.dialing++; c == nil {
		s.count[dialing]++
	} else {
		p.setRole(c, dialing)
	}
	refusals, mustPing, trouble := s.refusals, !p.oneShot, p.link.Trouble()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p.dials.Go(func() {
		select {
		case <-trouble:
			cancel()
		case <-ctx.Done():
		}
	})
	p.dials.Go(func() {
		defer cancel()
		d := dial{conn: c, isNew: c == nil, refusalsBefore: refusals}
		if d.isNew {
			d.conn, d.err = p.link.Connect(ctx, false)
			d.refused = isHangUp(d.err)
		}
		if d.err == nil && mustPing {
			d.ping(ctx, p.link)
		}
		d.cancelled = ctx.Err() != nil
		s.mu.Lock()
		defer s.mu.Unlock()
		now := time.Now()
		p.endDial(&d, now)
		s.serve(now)
	})
}

// dial is what came of one.
type dial struct {
	conn           *Conn
	err            error
	isNew          bool
	refused        bool // it looks as if the server has no room
	closes         bool // the server has answered, and closed the connection
	cancelled      bool
	refusalsBefore int
}

// ping shows that the server has taken the connection. At its limit, Nomad answers 429 or hangs up, and Consul hangs up.
func (d *dial) ping(ctx context.Context, link Link) {
	req, cancel := link.NewPing(ctx)
	defer cancel()
	trip, err := d.conn.Ask(req)
	switch {
	case req.Context().Err() != nil:
		d.err = context.Cause(req.Context())
	case err != nil:
		d.err, d.refused = err, true
	case trip.Reply.StatusCode == http.StatusTooManyRequests && dialect.IsConnectionLimit(string(slices.Concat(trip.chunks...))):
		d.err, d.refused = ErrNoRoom, true
	default:
		d.closes = trip.Reply.Close
	}
}

func isHangUp(err error) bool {
	return !errors.As(err, new(DialError)) && slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, syscall.ECONNRESET, syscall.EPIPE},
		func(hangUp error) bool { return errors.Is(err, hangUp) })
}

func (p *Pool) endDial(d *dial, now time.Time) {
	s := p.server
	switch p.dialing--; {
	case d.conn == nil:
		s.count[dialing]--
	case d.err != nil || d.closes:
		p.oneShot = p.oneShot || d.closes && d.isNew
		p.closeConn(d.conn, false)
	case d.conn.multiplexed:
		p.setRole(d.conn, kept)
		p.shared, p.multiplexes = append(p.shared, d.conn), true
		p.keep(d.conn, now)
	default:
		p.multiplexes = false
		p.keep(d.conn, now)
	}
	if d.err == nil || d.cancelled || !d.isNew {
		return
	}

	limited := true
	switch {
	case d.refused && p.anyOpenLocked(): // else it may be dying
		s.noteRefusal(d.refusalsBefore, limitHolds, now)
		if !errors.Is(d.err, ErrNoRoom) {
			d.err = fmt.Errorf("%w, or so it seems: it hung up (%s)", ErrNoRoom, d.err.Error())
		}
	case socket.IsLocalFault(d.err):
		s.faults.Allow(now)
		s.noteRefusal(d.refusalsBefore, s.faults.Length(now), now)
	default:
		limited, p.lookAfter = false, now.Add(restAfterRefusal)
	}
	switch { // the engine paces and bounds the retries of a request that has nothing else to wait for
	case limited && p.working+p.dialing+len(p.shared) > 0:
	case len(p.work) > 0:
		p.answer(p.work[0], nil, d.err)
	case len(p.polls) > 0 && !limited:
		p.answer(p.polls[0], nil, d.err)
	}
}
