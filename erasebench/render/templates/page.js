{# The one script of the site and the single page. The braces keep its names from other scripts. #}
"use strict";
{
{% include "script/address.js" %}

{% include "script/filter.js" %}

{% include "script/sort.js" %}

{% include "script/compare.js" %}

{% include "script/copy.js" %}

{% include "script/start.js" %}
}
