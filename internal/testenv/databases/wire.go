package databases

import (
	"io"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/recoup/recoup/internal/testenv"
)

// Fate is what the network does with something that a client sends.
type Fate int

const (
	// Delivered is no fault.
	Delivered Fate = iota
	// Cut ends the connection with no word from the server, as its crash does.
	Cut
	// Unanswered delivers it, and cuts the connection in place of the reply.
	Unanswered
	// Swallowed loses it and leaves the connection open, as when the server's machine is gone.
	Swallowed
)

// Behind returns the server's URL by way of a network that asks fate about all
// that is sent. Connections are numbered from 1, and fate gets one call at a time.
func (p *Postgres) Behind(fate func(conn int, sent []byte) Fate) string {
	listener := testenv.Must(new(net.ListenConfig).Listen(p.t.Context(), "tcp", "127.0.0.1:0"))(p.t)
	p.t.Cleanup(func() { listener.Close() })
	var mu sync.Mutex
	go func() {
		for n := 1; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, func(sent []byte) Fate {
				mu.Lock()
				defer mu.Unlock()
				return fate(n, sent)
			})
		}
	}()
	return "postgres://test@" + listener.Addr().String() + "/postgres?sslmode=disable"
}

func (p *Postgres) relay(client net.Conn, fate func([]byte) Fate) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(p.t.Context(), "unix", filepath.Join(p.dir, ".s.PGSQL.5432"))
	if err != nil {
		return
	}
	defer server.Close()
	var unanswered atomic.Bool
	go func() {
		defer client.Close()
		_, _ = io.Copy(replies{client, &unanswered}, server)
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		switch f := fate(buffer[:n]); f {
		case Cut:
			return
		case Delivered, Unanswered:
			unanswered.Store(f == Unanswered)
			_, _ = server.Write(buffer[:n]) // If it has gone, the copy ends too.
		case Swallowed:
		}
	}
}

type replies struct {
	client io.Writer
	lost   *atomic.Bool
}

func (r replies) Write(p []byte) (int, error) {
	if r.lost.Load() {
		return 0, io.ErrClosedPipe
	}
	return r.client.Write(p)
}
