"""What both sides need: schema, messages, mathematics and masks. No I/O."""
