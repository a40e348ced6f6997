"""What an audit stores."""
