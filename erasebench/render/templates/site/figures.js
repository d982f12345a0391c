{% include "plots.js" %}
