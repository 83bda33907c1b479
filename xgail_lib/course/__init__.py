"""What only the book needs: chapters, the record of measured figures, claims, and the studies behind them."""
