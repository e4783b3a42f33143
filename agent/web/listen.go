package web

import (
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/contrail/contrail/internal/bridge"
	"github.com/contrail/contrail/internal/settings"
)

func init() { bridge.OnListen(listen) }

// maxConnections keeps clients from using up the service's file descriptors.
const maxConnections = 64

// listen serves the listen setting for the rest of the process's life.
func listen(config *settings.Settings) (bound string, err error) {
	address, err := bindAddress(config.Listen, config.Token != "")
	if err != nil {
		return "", err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return "", err
	}
	var open atomic.Int32
	server := &http.Server{
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxBody,
		ErrorLog: log.New(io.Discard, "", 0), // the default one is the service's log
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				open.Add(-1)
			} else if state == http.StateNew && open.Add(1) > maxConnections {
				conn.Close()
			}
		},
	}
	go func() {
		// Not before: the agent holds its lock until listen returns, and histograms need it.
		server.Handler = Handler(Options{Token: config.Token, Histograms: config.Histograms})
		_ = server.Serve(listener) // nothing closes the listener
	}()
	return listener.Addr().String(), nil
}

// bindAddress keeps a server that has no token on loopback.
func bindAddress(setting string, hasToken bool) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", setting)
	switch {
	case err != nil || hasToken || address.IP.IsLoopback():
	case address.IP == nil || address.IP.IsUnspecified():
		address.IP = net.IPv4(127, 0, 0, 1)
	default:
		return nil, errors.New("an address that other machines can reach needs token=SECRET")
	}
	return address, err
}
