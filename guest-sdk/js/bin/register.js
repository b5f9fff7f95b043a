// Lets Node run TypeScript, the SDK's included: node --import pintle-sdk/register --test
import "tsx";
