//! How far a classifier agrees with the gate that really ran, or with another classifier.
