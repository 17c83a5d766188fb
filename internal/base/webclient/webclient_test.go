package webclient

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
)

// No request is sent: the transport is only asked which proxy it would use.
func TestTheProxyIsTheCallers(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://daemons.test")
	for _, test := range []struct {
		env  environ.Env
		want string
	}{
		{nil, ""},
		{environ.Env{"https_proxy=http://lower.test"}, "lower.test"},
		{environ.Env{"HTTPS_PROXY=http://upper.test", "https_proxy=http://lower.test"}, "upper.test"},
		{environ.Env{"HTTP_PROXY=http://plain.test"}, ""},
		{environ.Env{"HTTPS_PROXY=http://upper.test", "no_proxy=.example.test"}, ""},
	} {
		request := httptest.NewRequest(http.MethodGet, "https://api.example.test/", nil)
		proxy, err := New(test.env).Transport.(*http.Transport).Proxy(request)
		var got string
		if proxy != nil {
			got = proxy.Host
		}
		if got != test.want || err != nil {
			t.Errorf("with %q the proxy is %q, %v", test.env, got, err)
		}
	}
}
