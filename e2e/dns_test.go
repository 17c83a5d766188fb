package e2e

import (
	"net"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/recoup/recoup/internal/testenv"
)

// serveDNS answers on loopback as a cluster's DNS does for a headless Service, and returns its address.
func serveDNS(t *testing.T, service string, members map[string]netip.AddrPort) string {
	conn := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { conn.Close() })
	answer := func(q dnsmessage.Question) (answers []dnsmessage.Resource) {
		header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
		for member, at := range members {
			switch name := member + "." + service + "."; {
			case q.Type == dnsmessage.TypeSRV && q.Name.String() == "_grpc._tcp."+service+".":
				answers = append(answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.SRVResource{Port: at.Port(), Target: dnsmessage.MustNewName(name)}})
			case q.Type == dnsmessage.TypeA && q.Name.String() == name:
				answers = append(answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: at.Addr().As4()}})
			}
		}
		return answers
	}
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			m.Response, m.Authoritative, m.Answers, m.Additionals = true, true, answer(m.Questions[0]), nil
			reply, _ := m.Pack()
			_, _ = conn.WriteTo(reply, from) // The client asks again.
		}
	}()
	return conn.LocalAddr().String()
}
