package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestDo(t *testing.T) {
	passing, lasting := errors.New("passing"), errors.New("lasting")
	for name, c := range map[string]struct {
		// last is what the hundredth try returns.
		last, want error
	}{
		"until it succeeds":       {nil, nil},
		"until it is told to end": {Stop(lasting), lasting},
		"until its context ends":  {passing, passing},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Hour)
				defer cancel()
				tries := 0
				// The pauses add up to more than the library's own limit of 15 minutes.
				err := Pauses{First: time.Second, Longest: time.Minute}.Do(ctx, func() error {
					if tries++; tries == 100 {
						return c.last
					}
					return passing
				})
				if err != c.want || tries < 100 { //nolint:errorlint // It must not be wrapped.
					t.Errorf("got %v after %d tries, want %v", err, tries, c.want)
				}
			})
		})
	}
}
