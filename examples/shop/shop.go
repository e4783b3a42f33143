package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/contrail/contrail/agent"
)

type shop struct {
	mu    sync.Mutex
	rates map[string]float64 // of tax, by country
}

type item struct {
	Name  string
	Cents int
}

type receipt struct {
	Order int
	Items []item
	Total int
}

func newShop() *shop { return &shop{rates: map[string]float64{"DE": 0.19, "FR": 0.20, "JP": 0.10}} }

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /checkout", s.checkout)
	return mux
}

func (s *shop) checkout(w http.ResponseWriter, r *http.Request) {
	agent.Tag("order", r.FormValue("order"))
	order, err := strconv.Atoi(r.FormValue("order"))
	if err != nil || order < 0 {
		http.Error(w, "order must be a number", http.StatusBadRequest)
		return
	}
	items := loadCart(order)
	total := s.total(items, country(order))
	_ = json.NewEncoder(w).Encode(receipt{order, items, total}) // the customer has left
}

func loadCart(order int) []item {
	items := make([]item, 2+order%5)
	for i := range items {
		items[i] = item{fmt.Sprintf("article %d", (order*7+i)%100), 199 + 100*i}
	}
	return items
}

// country is, once in a long while, one that the shop has not sold to before.
func country(order int) string {
	if order%700 == 613 {
		return "X" + strconv.Itoa(order)
	}
	return [...]string{"DE", "FR", "JP"}[order%3]
}

func (s *shop) total(items []item, country string) (cents int) {
	for _, it := range items {
		cents += int(float64(it.Cents) * (1 + s.taxRate(country)))
	}
	return cents
}

func (s *shop) taxRate(country string) float64 {
	s.mu.Lock()
	rate, known := s.rates[country]
	s.mu.Unlock()
	if !known {
		rate = fetchTaxRate(country)
		s.mu.Lock()
		s.rates[country] = rate
		s.mu.Unlock()
	}
	return rate
}

func fetchTaxRate(country string) float64 {
	for attempt := 0; ; attempt++ {
		rate, err := askTaxOffice(attempt)
		if err == nil {
			return rate
		}
		agent.Event("retry", country+": "+err.Error())
		time.Sleep(10 * time.Millisecond << attempt)
	}
}

// askTaxOffice stands in for a remote service that is slow to wake up.
//
//go:noinline
func askTaxOffice(attempt int) (float64, error) {
	if time.Sleep(4 * time.Millisecond); attempt < 3 {
		return 0, errors.New("503 Service Unavailable")
	}
	return 0.15, nil
}
