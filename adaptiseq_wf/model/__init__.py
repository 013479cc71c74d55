"""The words that every layer shares: settings, runs, results, events and errors."""
