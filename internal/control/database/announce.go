package database

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// announceEvery gathers a burst of changes into one notice.
	announceEvery = 10 * time.Millisecond
	// maxAnnounced ids fit the 8,000 bytes of a notice.
	maxAnnounced = 100
)

// Announce has the other replicas told that a record has changed. It is no part of the
// change's transaction, where it would make all commits wait for one another. So it
// can be lost, and readers must also poll.
func (db *DB) Announce(id string) {
	if db.Server == nil {
		return
	}
	select {
	case db.Server.announced <- id:
	default:
	}
}

// Listen passes on what other replicas announce, until the database is closed.
func (db *DB) Listen(changed func(id string)) {
	s := db.Server
	if s == nil {
		return
	}
	s.repeat(time.Second, func() { s.listen(changed) })
	s.repeat(announceEvery, s.notify)
}

// repeat's work reports no error: the heartbeat meets the same one.
func (s *Server) repeat(pause time.Duration, work func()) {
	s.background.Go(func() {
		for s.open.Err() == nil {
			work()
			select {
			case <-time.After(pause):
			case <-s.open.Done():
			}
		}
	})
}

// notify sends this process's name, and then ids.
func (s *Server) notify() {
	words := []string{s.name}
	select {
	case id := <-s.announced:
		words = append(words, id)
	case <-s.open.Done():
		return
	}
	for len(s.announced) > 0 && len(words) < maxAnnounced {
		words = append(words, <-s.announced)
	}
	ctx, cancel := context.WithTimeout(s.open, time.Second)
	defer cancel()
	_, _ = s.control.ExecContext(ctx, "SELECT pg_notify($1, $2)", s.Schema, strings.Join(words, " "))
}

func (s *Server) listen(changed func(id string)) {
	conn, err := pgx.ConnectConfig(s.open, s.config)
	if err != nil {
		return
	}
	defer conn.Close(s.open)
	if _, err := conn.Exec(s.open, "LISTEN "+s.Schema); err != nil {
		return
	}
	for {
		n, err := conn.WaitForNotification(s.open)
		if err != nil {
			return
		}
		if sender, ids, _ := strings.Cut(n.Payload, " "); sender != s.name {
			for id := range strings.FieldsSeq(ids) {
				changed(id)
			}
		}
	}
}
