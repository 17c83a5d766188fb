package database

import (
	"context"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// lines are a process's open connections to a server.
type lines struct{ open sync.Map }

type line struct {
	net.Conn
	of *lines
}

func (l *line) Close() error {
	l.of.open.Delete(l)
	return l.Conn.Close()
}

func (all *lines) track(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		l := &line{conn, all}
		all.open.Store(l, nil)
		return l, nil
	}
}

// hangUp fails whatever waits for the server. When its machine has gone, nothing
// else would until the kernel gives up, a quarter of an hour later.
func (all *lines) hangUp() {
	for l := range all.open.Range {
		l.(*line).Close()
	}
}
