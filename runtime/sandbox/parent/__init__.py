"""The trusted side: it starts children, keeps their deadlines and checks their replies."""
